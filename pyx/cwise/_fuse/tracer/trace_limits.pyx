# cython: nonecheck=True
"""Flushes the trace when its op count, estimated run time or retained memory is too large.

The trace is a thread's recorded ops that have not run yet. A flush runs all of them.
"""
from cwise._fuse.tracer.lazy_array cimport TraceState, get_trace_state, list_live_arrays
from cwise._fuse.tracer.materialization cimport flush
from cwise._fuse.tracer.retained_memory cimport exceeds_retention_limit

cdef enum:
    MAX_TRACE_OP_COUNT = 1024
    RETENTION_CHECK_BYTES = 4 << 20  # new input bytes between two measurements of retained memory

cdef double MAX_TRACE_NS = 5e7  # bounds the delay of a signal, which cannot interrupt a kernel


cdef inline void reset_trace_counters(TraceState* state) noexcept:
    state.op_count = state.write_count = 0
    state.estimated_ns = state.unchecked_input_bytes = 0


cdef int enforce_trace_limits() except -1:
    """Flush the trace if it exceeds a limit. Call it before recording an op."""
    cdef TraceState* state = get_trace_state()
    if state.live_list.next == &state.live_list:
        reset_trace_counters(state)
    elif state.op_count >= MAX_TRACE_OP_COUNT or state.estimated_ns > MAX_TRACE_NS:
        flush(
            f"op count reached the limit of {<int>MAX_TRACE_OP_COUNT}"
            if state.op_count >= MAX_TRACE_OP_COUNT
            else f"estimated run time exceeded the limit of {MAX_TRACE_NS / 1e6:g} ms",
            None,
        )
        reset_trace_counters(state)
    elif state.unchecked_input_bytes >= RETENTION_CHECK_BYTES:
        state.unchecked_input_bytes = 0
        if exceeds_retention_limit([x.node for x in list_live_arrays()]):
            flush("memory retained by lazy arrays exceeded its limit", None)
    return 0
