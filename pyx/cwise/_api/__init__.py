"""The public functions: ops, reductions, thread settings and diagnostics."""
