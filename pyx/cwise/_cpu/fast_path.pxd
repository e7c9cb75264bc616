from cwise._cpu.codegen.program cimport Program
from cwise._ops.operand cimport Operand


cdef object run_fast_path(Program program, Operand* operands, str name)
