from cwise._cpu.codegen.program cimport Program
from cwise._ops.operand cimport Operand


cdef object execute_program(Program program, Operand* operands, int phase_mask, str name)
cdef int bind_output(object out, Operand* operand, str name) except -1
cdef int bind_mask(object where, Operand* operand, bint has_out, str name) except -1
