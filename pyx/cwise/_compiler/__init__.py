"""Compiler passes that partition the graph into fusion groups for either back end."""
