"""Whole programs in ordinary NumPy style, not adapted to `cw.fuse`."""
