"""Replaces a program whose only array input has 8-bit elements by a 256-entry lookup table."""
from libcpp.vector cimport vector

from cwise._cpu.codegen.program cimport COMPUTE, VALIDATE, get_lookup_cost
from cwise._cpu.codegen.program_compiler cimport compile_program
from cwise._cpu.planning.execution_plan cimport plan_and_run, reset_accesses
from cwise._ir.layout cimport IterationSpace

cdef bytes ALL_BYTE_VALUES = bytes(range(256))


cdef inline void set_operand_data(Operand* operand, char* data) noexcept:
    operand.data, operand.is_byteswapped, operand.is_aligned = data, False, True


cdef Program try_build_lookup_program(Program program, Operand* operands, Access* accesses):
    """Return a lookup program for `operands`, or `program` if a table is invalid or no faster."""
    cdef int input_count = program.inputs.size(), array_index = -1, i
    if program.outputs.size() != 1 or program.mask >= 0:
        return program
    cdef int output_itemsize = operands[input_count].itemsize
    for i in range(input_count):
        if operands[i].array:
            if array_index >= 0 or operands[i].itemsize != 1:
                return program
            array_index = i
    if (
        array_index < 0
        or output_itemsize > 8
        or program.cost < 2 * get_lookup_cost(output_itemsize)
    ):
        return program

    cdef bytearray table = bytearray(256 * output_itemsize)
    cdef vector[Operand] table_operands
    table_operands.assign(operands, operands + input_count + 1)
    cdef IterationSpace space
    space.ndim, space.size, space.is_flat = 1, 256, True
    set_operand_data(&table_operands[array_index], ALL_BYTE_VALUES)
    set_operand_data(&table_operands[input_count], table)
    reset_accesses(program, accesses, VALIDATE | COMPUTE)
    if not plan_and_run(
        program, &space, table_operands.data(), accesses, VALIDATE | COMPUTE, True, NULL
    ):
        return program  # validation fails for some byte value, which may be absent from the input

    cdef Program lookup = Program()
    for i in range(input_count):
        lookup.add_input(operands[i].itemsize, i != array_index)
    lookup.add_output(lookup.add_lookup(lookup.inputs[array_index], table), program.output_types[0])
    compile_program(lookup)
    return lookup
