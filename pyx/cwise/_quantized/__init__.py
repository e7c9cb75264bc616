"""Quantized tensors: integer arrays that represent real values by a scale and a zero point."""

from cwise._quantized.tensor import QTensor, quantize

__all__ = ["QTensor", "quantize"]
