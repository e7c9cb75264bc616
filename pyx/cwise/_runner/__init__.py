"""Runs top-level code with fusion on: `python -m cwise script.py` and the `%%fuse` cell magic."""
