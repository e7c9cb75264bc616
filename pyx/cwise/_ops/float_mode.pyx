"""Runs Python and NumPy arithmetic in the default IEEE 754 mode, whatever the caller has set."""
from libc.stdint cimport uint64_t

from functools import wraps

cdef extern from "cpu.h" namespace "cw" nogil:
    uint64_t enter_ieee_mode()
    void leave_ieee_mode(uint64_t saved_mode)


def in_ieee_mode(function):
    """Decorate `function` to round to nearest and preserve subnormals, then restore the mode."""

    @wraps(function)
    def wrapper(*args, **kwargs):
        cdef uint64_t saved_mode = enter_ieee_mode()
        try:
            return function(*args, **kwargs)
        finally:
            leave_ieee_mode(saved_mode)

    return wrapper
