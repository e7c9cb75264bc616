"""Tests of `cwise.fuse`."""
