"""The kernels, compiled for `CWISE_ISA=avx2`."""
