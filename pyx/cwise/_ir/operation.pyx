"""Operations: an op definition or NumPy ufunc, with its lowering for each type signature."""
cimport cython

cimport numpy as cnp

from cwise._ops.operand cimport TYPE_CODE_BITS, get_type_index

import numpy as np

from cwise._ir.instruction_builder import CpuInstructionBuilder
from cwise._ops.lowering import lower_op, lower_ufunc
from cwise._ops.table import BINARY, EXACT, OP_DEFINITIONS, OpDefinition, PromotionRule

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    bint PyArray_DescrCheck(object value)

cdef dict type_index_cache = {}


cdef int get_requested_type(object dtype) except -2:
    """Return the index of `dtype` in TYPE_NAMES, or NO_TYPE for None.

    Return -1 if `dtype` is invalid, unsupported or needs conversion.
    """
    if dtype is None:
        return NO_TYPE
    if PyArray_DescrCheck(dtype):
        is_native = cnp.PyArray_IsNativeByteOrder((<cnp.dtype>dtype).byteorder)
        return get_type_index(<cnp.dtype>dtype) if is_native else -1
    if type(dtype) is not type and type(dtype) is not str:
        return -1
    type_index = type_index_cache.get(dtype)
    if type_index is None:
        try:
            type_index = get_requested_type(cnp.dtype(dtype))
        except TypeError:
            return -1
        if type_index >= 0:
            type_index_cache[dtype] = type_index
    return type_index


@cython.final
cdef class Specialization:
    """An operation for one type signature: the types of its operands, `dtype`, `out` and mask."""


@cython.final
cdef class Operation:
    """An op and its specializations. `lowering_function` serves the CPU and GPU back ends."""

    def __init__(self, definition, lowering_function):
        self.name, self.arity = definition.name, len(definition.operands)
        self.definition, self.lowering_function = definition, lowering_function
        self.specializations = {}

    def __reduce__(self):
        return get_operation, (self.name,)

    cdef Specialization get_specialization(
        self, const Operand* operands, int requested_type, int out_type, int mask_type_code
    ):
        """Return the specialization for this type signature, creating it on first use."""
        cdef uint64_t signature = (
            ((mask_type_code + 1) << TYPE_CODE_BITS | out_type) << TYPE_CODE_BITS | requested_type
        )
        cdef int i
        for i in range(self.arity):
            signature = signature << TYPE_CODE_BITS | operands[i].type_code
        # Specializations are never freed, so the borrowed pointers are valid in all threads.
        cdef PyObject** cache_entry = &self.specialization_cache[
            (signature * 0x9E3779B97F4A7C15ULL >> 32) % SPECIALIZATION_CACHE_SIZE
        ]
        cdef PyObject* cached = cache_entry[0]
        if cached and (<Specialization>cached).signature == signature:
            return <Specialization>cached
        cdef Specialization specialization = self.specializations.get(signature)
        if specialization is None:
            specialization = Specialization()
            specialization.signature = signature
            try:
                specialization.lowered_op = self.lower(operands, requested_type)
            except TypeError:
                pass
            specialization = self.specializations.setdefault(signature, specialization)
        cache_entry[0] = <PyObject*>specialization
        return specialization

    cdef LoweredOp lower(self, const Operand* operands, int requested_type):
        """Return the CPU instructions for `operands`, or raise TypeError for unsupported types."""
        builder = CpuInstructionBuilder()
        type_codes = [operands[i].type_code for i in range(self.arity)]
        lowering_result = self.lowering_function(
            builder, self.definition, type_codes,
            None if requested_type == NO_TYPE else requested_type,
        )
        return builder.build_lowered_op(self.name, lowering_result)


def get_operation(str name) -> Operation:
    return OPERATIONS[name] if name in OPERATIONS else OPERATIONS_BY_UFUNC[getattr(np, name)]


def map_ufuncs_to_operations() -> dict:
    """Map each element-wise, single-output ufunc to cwise's op, or else to NumPy's inner loops."""
    operations = {}
    for name, ufunc in vars(np).items():
        if not isinstance(ufunc, np.ufunc) or ufunc.nout > 1 or ufunc.signature:
            continue
        if name in OPERATIONS:
            operations[ufunc] = OPERATIONS[name]
        elif ufunc not in operations:
            definition = OpDefinition(
                ufunc.__name__, BINARY[:ufunc.nin], PromotionRule.COMMON_DTYPE, "", EXACT, 0, ""
            )
            operations[ufunc] = Operation(definition, lower_ufunc)
    return operations


OPERATIONS = {definition.name: Operation(definition, lower_op) for definition in OP_DEFINITIONS}
OPERATIONS |= {
    alias: OPERATIONS[definition.name]
    for definition in OP_DEFINITIONS
    for alias in definition.aliases
}
OPERATIONS_BY_UFUNC = map_ufuncs_to_operations()
