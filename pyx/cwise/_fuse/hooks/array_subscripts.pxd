cdef object try_gather(object owner, object key, bint is_operand)
cdef bint try_scatter(object value, object owner, object key) except -1
