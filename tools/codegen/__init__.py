"""Generators of the type stubs, the op reference and the kernels' coefficients."""
