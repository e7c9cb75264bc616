"""Tests of the public functions: arguments, errors, reductions and thread limits."""
