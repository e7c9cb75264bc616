from cwise._kernels.loops.reduction_abi cimport ReductionKernels, RepeatKernel

cdef RepeatKernel repeat_kernel

cdef const ReductionKernels* find_reduction_kernels(str name, int type_code) except? NULL
