"""Chooses the access modes, block length and thread count of a program's run."""
