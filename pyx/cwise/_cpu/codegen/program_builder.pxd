from libcpp.vector cimport vector

from cwise._cpu.codegen.program cimport Program
from cwise._ir.flat_graph cimport FlatGraph


cdef class ProgramBuilder:
    cdef FlatGraph graph
    cdef Program program
    cdef vector[int] instructions  # for each position, its instruction in `program`, or -1

    cdef int add_input(self, int position, bint is_constant) except -1
    cdef int add_parameter(self, int position) except -1
    cdef int add_op(self, int position, int mask_position) except -1
    cdef int add_output(self, str name, int position, int type_index) except -1
