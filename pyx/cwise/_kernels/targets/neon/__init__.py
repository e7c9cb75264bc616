"""The kernels, compiled for `CWISE_ISA=neon`."""
