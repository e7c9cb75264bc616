"""The tracing rules of library functions, and their decompositions into primitive ops."""
