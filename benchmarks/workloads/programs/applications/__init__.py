"""Applications that mix formulas with short axes, gathers, scans, scatters, sorts and matmuls.

This list is fixed, so that its geometric mean is comparable between versions. Do not adapt a
program to `cw.fuse`.
"""
