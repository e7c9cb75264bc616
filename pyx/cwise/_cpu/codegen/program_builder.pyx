"""Generates a Program from values of a FlatGraph, for element-wise and reduction groups alike."""
cimport cython

from cwise._cpu.codegen.program cimport NO_PREDICATE
from cwise._ir.flat_graph cimport Value
from cwise._ir.lowered_op cimport MAX_CHECKS
from cwise._ir.node cimport Node
from cwise._ops.operand cimport MAX_OPERANDS, TYPE_MASK, get_itemsize

from cwise._ir.instruction_builder import lower_store


@cython.final
cdef class ProgramBuilder:
    """Add each value after its operands. Every method takes positions in the graph."""

    def __cinit__(self, FlatGraph graph):
        self.graph, self.program = graph, Program.__new__(Program)
        self.instructions.assign(graph.values.size(), -1)

    cdef int add_input(self, int position, bint is_constant) except -1:
        cdef int itemsize = get_itemsize(self.graph.get_node(position).type_code)
        self.instructions[position] = self.program.add_input(itemsize, is_constant)
        return 0

    cdef int add_parameter(self, int position) except -1:
        cdef int itemsize = get_itemsize(self.graph.get_node(position).type_code)
        self.instructions[position] = self.program.add_parameter(itemsize)
        return 0

    cdef int add_op(self, int position, int mask_position) except -1:
        """Add an op. Its checks apply where the value at `mask_position` (if >= 0) is true."""
        cdef Node node = self.graph.get_node(position)
        cdef const Value* value = &self.graph.values[position]
        cdef int operands[MAX_OPERANDS]
        cdef int check_flags[MAX_CHECKS]
        cdef int k
        for k in range(value.arity):
            operands[k] = self.instructions[value.operands[k]]
        self.instructions[position] = self.program.add_op(node.lowered_op, operands, check_flags)
        for k, check in enumerate(node.lowered_op.checks if node.is_checked else ()):
            self.program.add_check(
                check_flags[k],
                NO_PREDICATE if mask_position < 0 else self.instructions[mask_position],
                (node.lowered_op.name, check, node.dims.as_tuple()),
            )
        return 0

    cdef int add_output(self, str name, int position, int type_index) except -1:
        """Add an output of type `type_index`. `name` prefixes the error for a forbidden cast."""
        cdef int value_type_index = self.graph.get_node(position).type_code & TYPE_MASK
        cdef int instruction = self.instructions[position]
        if type_index != value_type_index:
            cast = lower_store(name, value_type_index, type_index)
            instruction = self.program.add_op(cast, &instruction, NULL)
        return self.program.add_output(instruction, type_index)
