from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from cwise._compiler.group_plan cimport GroupPlan
from cwise._cpu.planning.tile_code cimport TileCode
from cwise._cpu.runtime.elementwise_loop cimport ExecutionPlan
from cwise._cpu.runtime.reduction_loop cimport ReductionLoop
from cwise._cpu.runtime.tile_access cimport AxisList, TiledArray
from cwise._ir.flat_graph cimport FlatGraph
from cwise._ir.layout cimport Axis, IterationSpace
from cwise._ops.operand cimport Operand


cdef class ReductionPlan:
    cdef ReductionLoop loop
    cdef IterationSpace space
    cdef uint64_t axis_mask  # a bit for each reduced axis
    cdef bint is_search  # it finds an index, which counts the reduced axes in C order
    cdef vector[int] prefetchers  # the indices of the instructions that can prefetch
    cdef Py_ssize_t batch_count
    cdef Py_ssize_t split_results_bytes
    cdef TileCode code
    cdef vector[int] order
    cdef vector[ExecutionPlan] programs
    # The arguments of the current run.
    cdef vector[TiledArray] arrays
    cdef vector[Axis] axes
    cdef vector[Operand] scalars

    cdef int link_instructions(self) except -1
    cdef void mark_searches(self) noexcept
    cdef int list_prefetchers(self) except -1
    cdef int allocate_scratch(self) except -1
    cdef AxisList describe_axes(
        self, const Operand* operand, bint are_reduced, uint64_t squeezed_axes, Axis* axes
    ) noexcept
    cdef int bind_arguments(self, FlatGraph graph, list outputs) except -1
    cdef void find_prefetch_streams(self) noexcept
    cdef int run_stages(self, int thread_count, double estimate_ns) except -1
    cdef int run(self, FlatGraph graph, list outputs) except -1
