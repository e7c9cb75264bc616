from cwise._cpu.codegen.program cimport Program
from cwise._ir.operation cimport Operation, Specialization
from cwise._ops.operand cimport Operand


cdef Program get_op_program(
    Operation operation, Specialization specialization, const Operand* operands,
    int requested_type, int out_type, int mask_type_code,
)
cdef object run_single_op(Program program, Operand* operands, int arity, str name)
cdef object call_op(Operation operation, first, second, third, out, dtype, where)
