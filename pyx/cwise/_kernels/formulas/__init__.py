"""The mathematics of each op, as inline functions on one SIMD vector."""
