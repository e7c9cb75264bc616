"""The CPU program: a list of kernel calls in static single assignment form.

A value is identified by the index of the instruction that computes it. A scalar instruction is one
whose result is the same for all elements; every other one is an array instruction.
"""
cimport cython
from libc.stdint cimport uint64_t

from cwise._ir.lowered_op cimport get_opcode_set, make_instruction, make_literal, unwrap_kernel
from cwise._kernels.loops.abi cimport Kernel
from cwise._ops.operand cimport MAX_OPERANDS

from cwise._kernels import ISA, KERNELS

cdef enum:
    INITIAL_HASH_TABLE_SIZE = 64  # must be a power of two

cdef double BYTE_LOOKUP_COST = {"avx512": 0.02, "portable": 0.25}.get(ISA, 0.12)


cdef Kernel select_flag_kernel = unwrap_kernel(KERNELS["where", "uint8"])
cdef Instruction copy_instructions[17]  # indexed by itemsize
for _size, _name in {1: "uint8", 2: "uint16", 4: "uint32", 8: "uint64", 16: "longdouble"}.items():
    copy_instructions[_size] = make_instruction(unwrap_kernel(KERNELS[_name, _name]), _size, 0)
    copy_instructions[_size].opcode_set = get_opcode_set(KERNELS[_name, _name])


cdef double get_lookup_cost(int itemsize) noexcept:
    """Return the nanoseconds per element of a lookup in a table with entries of `itemsize`."""
    return BYTE_LOOKUP_COST if itemsize == 1 else 0.25


cdef inline size_t hash_instruction(const Instruction* instruction) noexcept:
    cdef uint64_t state = <uint64_t>instruction.kernel ^ <uint64_t>instruction.data
    cdef int i
    for i in range(3):
        state = ((state ^ state >> 32) + instruction.sources[i]) * 0x9E3779B97F4A7C15ULL
    return state >> 32


cdef inline int* find_hash_entry(Program program, const Instruction* instruction) noexcept:
    """Return the entry of an equal instruction, or else an empty one, by linear probing."""
    cdef size_t index = hash_instruction(instruction)
    cdef int* entry
    cdef const Instruction* other
    while True:
        entry = &program.hash_table[index & (program.hash_table.size() - 1)]
        if entry[0] < 0:
            return entry
        other = &program.instructions[entry[0]]
        if (
            other.kernel == instruction.kernel
            and other.data == instruction.data
            and other.itemsize == instruction.itemsize
            and other.sources[0] == instruction.sources[0]
            and other.sources[1] == instruction.sources[1]
            and other.sources[2] == instruction.sources[2]
        ):
            return entry
        index += 1


@cython.final
@cython.no_gc
cdef class Program:
    """Add inputs, ops, checks and outputs, call `compile_program`, then run it repeatedly."""

    def __cinit__(self):
        self.hash_table.resize(INITIAL_HASH_TABLE_SIZE, -1)
        self.mask = -1

    cdef int append_instruction(self, Instruction* instruction) except -1:
        self.instructions.push_back(instruction[0])
        return self.instructions.size() - 1

    cdef int emit_instruction(self, Instruction* instruction) except -1:
        """Return the index of an equal instruction, appending `instruction` if there is none."""
        cdef size_t i
        if 2 * self.instructions.size() >= self.hash_table.size():
            self.hash_table.assign(4 * self.hash_table.size(), -1)
            while 2 * self.instructions.size() >= self.hash_table.size():
                self.hash_table.resize(2 * self.hash_table.size(), -1)
            for i in range(self.instructions.size()):
                if self.instructions[i].kernel and self.instructions[i].output_index < 0:
                    find_hash_entry(self, &self.instructions[i])[0] = i
        cdef int* entry = find_hash_entry(self, instruction)
        if entry[0] < 0:
            instruction.is_constant = True
            for i in range(<size_t>instruction.arity):
                instruction.is_constant &= self.instructions[instruction.sources[i]].is_constant
            entry[0] = self.append_instruction(instruction)
        return entry[0]

    cdef int add_input(self, int itemsize, bint is_constant) except -1:
        cdef Instruction instruction = make_instruction(NULL, itemsize)
        instruction.is_constant, instruction.slot = is_constant, self.inputs.size()
        self.inputs.push_back(self.instructions.size())
        return self.append_instruction(&instruction)

    cdef int add_parameter(self, int itemsize) except -1:
        """Add a scalar whose bits the caller writes to the instruction's `data` before each run."""
        cdef Instruction instruction = make_literal(0, itemsize)
        # The unique dummy source prevents a match in the hash table.
        instruction.is_constant, instruction.sources[0] = True, self.instructions.size()
        self.parameters.push_back(self.instructions.size())
        return self.append_instruction(&instruction)

    cdef int add_op(self, LoweredOp lowered_op, const int* operands, int* check_flags) except -1:
        """Add the instructions of `lowered_op`, and return the index of its result.

        For each of its checks, `check_flags` receives the value that is true where the check fails.
        """
        cdef int values[32]
        cdef Instruction instruction
        cdef size_t i
        cdef int k
        for k in range(lowered_op.arity):
            values[k] = operands[k]
        for i in range(lowered_op.instructions.size()):
            instruction = lowered_op.instructions[i]
            for k in range(instruction.arity):
                instruction.sources[k] = values[instruction.sources[k]]
            values[MAX_OPERANDS + i] = self.emit_instruction(&instruction)
        self.has_unsignaled_checks |= not (
            lowered_op.signals_failure or lowered_op.check_flags.empty()
        )
        for i in range(lowered_op.check_flags.size()):
            check_flags[i] = values[lowered_op.check_flags[i]]
        return values[lowered_op.result]

    cdef int add_lookup(self, int source, bytearray table) except -1:
        """Add `table[source]`, where `table` has 256 entries and `source` is an 8-bit value."""
        cdef int itemsize = len(table) // 256
        cdef Instruction instruction = make_instruction(
            unwrap_kernel(KERNELS["lookup", f"uint{8 * itemsize}"]), itemsize, source
        )
        self.lookup_table = table
        instruction.data, instruction.cost = <char*>table, get_lookup_cost(itemsize)
        return self.emit_instruction(&instruction)

    cdef int add_check(self, int flag, int predicate, tuple description) except -1:
        """Add a check that fails where the values `flag` and `predicate` are both true.

        `description` is (op name, OperandCheck, the op's shape or None), for the error message.
        """
        cdef Instruction instruction
        if predicate != NO_PREDICATE:
            instruction = make_literal(0, 1)
            instruction = make_instruction(
                select_flag_kernel, 1, predicate, flag, self.emit_instruction(&instruction)
            )
            flag = self.emit_instruction(&instruction)
        if self.checks is None:
            self.checks = []
        instruction = make_instruction(NULL, 1, flag)
        instruction.is_constant = self.instructions[flag].is_constant
        instruction.phase_mask = VALIDATE
        instruction.check_index = len(self.checks)
        self.checks.append(description)
        return self.append_instruction(&instruction)

    cdef int add_output(self, int value, int type_index) except -1:
        """Make `value` the next output. A constant, an input or another output is copied."""
        cdef Instruction instruction = self.instructions[value]
        if instruction.is_constant or not instruction.kernel or instruction.output_index >= 0:
            instruction = copy_instructions[instruction.itemsize]
            instruction.sources[0] = value
            value = self.append_instruction(&instruction)
        self.instructions[value].output_index = self.outputs.size()
        self.instructions[value].phase_mask = COMPUTE
        self.outputs.push_back(value)
        self.output_types.push_back(type_index)
        return 0
