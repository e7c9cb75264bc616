"""Tests of the values that the kernels compute."""
