"""Tests of the compiler's passes and of the schedule cache."""
