"""Cython declarations of the SIMD types and instructions in the `native/` headers."""
