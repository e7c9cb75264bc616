from cwise._cpu.codegen.program cimport Program


cdef int compile_program(Program program) except -1
