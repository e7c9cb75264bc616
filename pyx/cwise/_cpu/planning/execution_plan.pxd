from cwise._cpu.codegen.program cimport Program
from cwise._cpu.runtime.elementwise_loop cimport Access
from cwise._ir.layout cimport IterationSpace
from cwise._ops.operand cimport Operand


cdef void reset_accesses(Program program, Access* accesses, int phase_mask) noexcept
cdef int plan_and_run(
    Program program, const IterationSpace* space, Operand* operands, Access* accesses,
    int phase_mask, bint is_serial, Py_ssize_t* first_failures,
) except -1
