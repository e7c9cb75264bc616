from cwise._ir.node cimport Node
from cwise._ir.operation cimport Operation


cdef Node run_data_check(Operation operation, list operands, Node mask, bint zero_gives_zero)
