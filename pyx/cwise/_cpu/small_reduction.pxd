from cwise._ops.operand cimport Operand


cdef object run_small_reduction(str reduction_name, const Operand* operand, bint reduces_all_axes)
