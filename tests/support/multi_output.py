"""Fused functions that return several results."""

import cwise as cw
import numpy as np


@cw.fuse
def divide_both(a, b):
    return cw.floor_divide(a, b), cw.remainder(a, b)


@cw.fuse
def lstm_gates(i, f, g, o, c):
    """Apply the LSTM gates."""
    c = cw.sigmoid(f) * c + cw.sigmoid(i) * np.tanh(g)
    return c, cw.sigmoid(o) * np.tanh(c)
