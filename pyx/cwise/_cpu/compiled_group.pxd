from libcpp.vector cimport vector

from cwise._compiler.group_plan cimport GroupPlan
from cwise._cpu.codegen.program cimport Program
from cwise._cpu.planning.reduction_plan cimport ReductionPlan
from cwise._ir.flat_graph cimport FlatGraph
from cwise._ops.operand cimport Operand


cdef class CompiledGroup:
    cdef GroupPlan plan

    cdef int run(self, FlatGraph graph, str name) except -1


cdef class ElementwiseGroup(CompiledGroup):
    cdef Program program
    cdef vector[int] input_positions  # for each input of `program`
    cdef vector[int] parameter_positions
    cdef vector[Operand] operands  # the inputs and outputs of the current run

    cdef int bind_operands(self, FlatGraph graph, str name) except -1
    cdef int execute(self, FlatGraph graph, str name, int phase_mask) except -1


cdef class ReductionGroup(CompiledGroup):
    cdef ReductionPlan reduction_plan


cdef CompiledGroup compile_group(str name, FlatGraph graph, GroupPlan plan)
