"""Retrieves a function's AST and rewrites its operations into calls of hooks.

A hook is a runtime function from `cwise._fuse.hooks`. It may return a lazy array: a handle to an
op that is recorded but not yet computed. To materialize a lazy array is to compute it, and to flush
is to materialize all of them. `pipeline` is the entry point.
"""
