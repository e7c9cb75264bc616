from cwise._cpu.codegen.program cimport Program
from cwise._cpu.runtime.elementwise_loop cimport Access
from cwise._ops.operand cimport Operand

cdef enum:
    MIN_LOOKUP_ELEMENT_COUNT = 8192  # fewer elements do not amortize building the table

cdef Program try_build_lookup_program(Program program, Operand* operands, Access* accesses)
