"""Tests of `python -m cwise` and `%%fuse`."""
