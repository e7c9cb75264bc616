from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from cwise._compiler.group_plan cimport GroupPlan
from cwise._cpu.runtime.reduction_loop cimport ReductionLoop, TileInstruction
from cwise._ir.flat_graph cimport FlatGraph

# Which array a LOAD or STORE accesses in each run.
cdef struct ArraySource:
    int position  # of an input in the graph, or -1
    int output_index  # in the group's outputs, or -1
    uint64_t squeezed_axes  # a bit for each axis of the iteration space that the array lacks


cdef class TileCode:
    cdef vector[TileInstruction] instructions
    cdef vector[vector[int]] operands  # for each instruction
    cdef list programs  # for each instruction, its Program or None
    cdef vector[ArraySource] array_sources
    cdef vector[int] scalar_positions  # for each LOAD_SCALAR, in their order
    cdef double cost_ns_per_element


cdef TileCode generate_tile_code(FlatGraph graph, GroupPlan group, const ReductionLoop* loop)
