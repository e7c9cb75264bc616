from libcpp.vector cimport vector

from cwise._ir.lowered_op cimport Instruction, LoweredOp
from cwise._kernels.loops.vector_program_abi cimport VectorInstruction

# The bits of a phase mask. A run executes the instructions whose mask shares a bit with its own.
cdef enum:
    VALIDATE = 1  # evaluates the checks on operand values
    COMPUTE = 2  # computes and stores the outputs
    # Added to COMPUTE in place of VALIDATE: a kernel aborts the run if one of its checks may fail.
    SPECULATE = 4

    NO_PREDICATE = -1  # for `add_check`: the check applies to every element


cdef class Program:
    cdef vector[Instruction] instructions
    cdef vector[int] hash_table  # instruction indices or -1, for common subexpression elimination
    cdef vector[const Instruction*] schedule  # in execution order, the scalar instructions first
    cdef int scalar_instruction_count
    cdef vector[Instruction] vector_programs  # each replaces several instructions in `schedule`
    cdef vector[VectorInstruction] vector_code  # of all vector programs
    cdef int vector_code_length  # the number of entries in use
    # These three hold instruction indices.
    cdef vector[int] inputs
    cdef vector[int] parameters
    cdef vector[int] outputs
    cdef vector[int] output_types
    cdef list checks  # the `description` of each check, or None if there are no checks
    cdef int mask  # the index of the instruction that selects the elements to store, or -1
    cdef bint has_masked_store  # a vector program applies the mask, so no output buffer is needed
    cdef int constant_count  # results of scalar instructions
    cdef int register_count  # block-sized temporaries
    cdef int max_itemsize
    cdef int phase_mask  # the union over all array instructions
    cdef int register_phase_mask  # the union over the instructions that write a register
    cdef double cost  # nanoseconds per element
    cdef bint has_unsignaled_checks  # no kernel signals their failure, which rules out SPECULATE
    cdef bytearray lookup_table  # keeps the data of a lookup instruction alive

    cdef int append_instruction(self, Instruction* instruction) except -1
    cdef int emit_instruction(self, Instruction* instruction) except -1
    cdef int add_input(self, int itemsize, bint is_constant) except -1
    cdef int add_parameter(self, int itemsize) except -1
    cdef int add_op(self, LoweredOp lowered_op, const int* operands, int* check_flags) except -1
    cdef int add_lookup(self, int source, bytearray table) except -1
    cdef int add_check(self, int flag, int predicate, tuple description) except -1
    cdef int add_output(self, int value, int type_index) except -1


cdef double get_lookup_cost(int itemsize) noexcept
