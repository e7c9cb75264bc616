# The binary functions of scans and scatters. A combiner is a tag type that selects one at compile
# time. These kernels are bound by latency or by memory, so they are compiled once, not per ISA.
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef struct Add:
    char unused

cdef struct Multiply:
    char unused

cdef struct Maximum:
    char unused

cdef struct Minimum:
    char unused

cdef struct Replace:
    char unused

ctypedef fused combiner:
    Add
    Multiply
    Maximum
    Minimum
    Replace

ctypedef fused number:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double

cdef extern from "cpu.h" namespace "cw" nogil:
    uint64_t enter_ieee_mode()
    void leave_ieee_mode(uint64_t saved_mode)

cdef enum:
    COMBINE_GROUP = 16  # elements


cdef inline number combine(const combiner* tag, number old, number new) noexcept nogil:
    """A maximum or minimum propagates the first NaN, and is `new` if the operands are equal."""
    if combiner is Add:
        return old + new
    elif combiner is Multiply:
        return old * new
    elif combiner is Maximum:
        new = old if old > new else new
        return old if old != old else new
    elif combiner is Minimum:
        new = old if old < new else new
        return old if old != old else new
    else:
        return new


cdef inline void combine_rows(
    const combiner* tag, number* target, const number* old, const number* new, Py_ssize_t count
) noexcept nogil:
    """Combine `count` pairs of elements. `target` may be the same row as `old` or `new`."""
    # A local array of constant length lets the compiler vectorize without an aliasing test.
    cdef number group[COMBINE_GROUP]
    cdef Py_ssize_t start = 0, i
    while start + COMBINE_GROUP <= count:
        for i in range(COMBINE_GROUP):
            group[i] = combine(tag, old[start + i], new[start + i])
        memcpy(target + start, group, sizeof(group))
        start += COMBINE_GROUP
    for i in range(start, count):
        target[i] = combine(tag, old[i], new[i])
