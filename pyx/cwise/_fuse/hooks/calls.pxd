from cwise._fuse.hooks.rewrite_cache cimport RewrittenFunction

# The flags that the rewriter passes for a call site. They must match `rewriter/expressions.py`.
cdef enum:
    ARGUMENTS_RECORD_NO_OPS = 1  # evaluating the arguments creates no lazy array
    MAY_PASS_OUT = 2  # the keywords may include `out` or `where`
    HAS_MATERIALIZED_ARGUMENTS = 4  # the call site flushes after it evaluates each argument
    SKIP_REWRITE = 8  # the original function must be called
    IS_DECORATED = 16  # not from the rewriter: `cw.fuse` wraps the callable


cdef class DecoratedCallable:
    cdef readonly object _eager_function
    cdef RewrittenFunction rewrite  # None unless `_eager_function` is a Python function
    cdef tuple keyword_cache  # a code object, and its result of `get_output_keywords`

    cdef tuple get_output_keywords(self)
    cdef object get_rewritten(self, int flags)
