"""Looks up the reduction kernels of the selected instruction set."""
from cpython.pycapsule cimport PyCapsule_GetPointer

from cwise._ops.operand cimport TYPE_MASK

from cwise._kernels import import_loops
from cwise._ops.operand import TYPE_NAMES

cdef object loops = import_loops("reduction")
repeat_kernel = <RepeatKernel>PyCapsule_GetPointer(loops.REPEAT_KERNEL, NULL)


cdef dict build_kernel_table():
    """For each primitive reduction, its kernels' capsule by type index, or None."""
    capsules = dict(loops.REDUCTION_KERNELS)
    for name in ("sum", "prod"):
        capsules[name, "uint64"] = capsules[name, "int64"]
    for name in ("max", "min", "find", "count"):
        capsules[name, "bool"] = capsules[name, "uint8"]
    return {name: [capsules.get((name, dtype)) for dtype in TYPE_NAMES] for name, _ in capsules}


cdef dict KERNEL_TABLE = build_kernel_table()


cdef const ReductionKernels* find_reduction_kernels(str name, int type_code) except? NULL:
    """The kernels of a primitive reduction for this operand type, or NULL if there are none."""
    capsule = (<list>KERNEL_TABLE[name])[type_code & TYPE_MASK]
    if capsule is None:
        return NULL
    return <ReductionKernels*>PyCapsule_GetPointer(capsule, NULL)
