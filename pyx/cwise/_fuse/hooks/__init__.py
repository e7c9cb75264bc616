"""Hooks: the functions that rewritten code calls for operators, calls, attributes and subscripts.

A hook either records an op and returns a lazy array (a handle to the uncomputed result), or
materializes (computes) its operands and runs the original operation. Before code that may have side
effects runs, a hook flushes: it materializes all lazy arrays.
"""
