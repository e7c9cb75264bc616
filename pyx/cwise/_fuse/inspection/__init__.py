"""Describes source expressions and fallbacks, for `explain` and the profiler."""
