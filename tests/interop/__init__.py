"""Tests of ops on the arrays of other libraries."""
