"""Benchmarks of cwise against other libraries. Run `python -m benchmarks --help`."""
