"""Tests of QTensor and quantization."""
