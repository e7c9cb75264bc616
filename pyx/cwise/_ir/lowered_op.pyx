"""Lowered ops: the kernel calls that compute one op for one type signature."""
cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.string cimport memcpy

from cwise._ops.operand cimport WEAK_INT

from cwise._kernels import KERNELS, OPCODE_SETS
from cwise._ops.operand import TYPE_NAMES

SIGNAL_DATA = FAILURE_FLAG_SENTINEL  # for Python modules


cdef void write_literal(
    char** operands, const Py_ssize_t* count, const Py_ssize_t* strides, void* bits
) noexcept nogil:
    memcpy(operands[0], &bits, sizeof(bits))


cdef Kernel unwrap_kernel(object capsule) except NULL:
    return <Kernel>PyCapsule_GetPointer(capsule, NULL)


cdef vector[OpcodeSet] opcode_sets = list(OPCODE_SETS.values())
cdef dict opcode_set_indices = {
    KERNELS[key]: index for index, key in enumerate(OPCODE_SETS) if key in KERNELS
}


cdef const OpcodeSet* get_opcode_set(object capsule) except? NULL:
    return &opcode_sets[opcode_set_indices[capsule]] if capsule in opcode_set_indices else NULL


cdef Instruction make_literal(int64_t bits, int itemsize) noexcept:
    cdef Instruction instruction = make_instruction(write_literal, itemsize)
    instruction.data = <void*>bits
    return instruction


@cython.final
cdef class LoweredOp:
    """The instructions of one op. Values 0 to 2 are its operands; instruction i is value 3 + i.

    Each of `instructions` is (kernel, data, sources, itemsize, cost). If its kernel is None, it is
    a literal with the bits `data`. For each operand, `operand_dtypes` has the dtype that it is cast
    to, and `python_int_ranges` has the inclusive bounds of a Python int that needs no conversion.
    """

    def __init__(
        self, name, arity, instructions, result, result_type, checks, operand_dtypes,
        python_int_ranges, condition=None,
    ):
        cdef Instruction instruction
        for kernel, data, sources, itemsize, cost in instructions:
            first, second, third = (*sources, -1, -1, -1)[:3]
            instruction = make_instruction(write_literal, itemsize, first, second, third)
            if kernel is not None:
                instruction.kernel = unwrap_kernel(kernel)
            if data != FAILURE_FLAG_SENTINEL:
                instruction.opcode_set = get_opcode_set(kernel)
            instruction.data, instruction.cost = <void*><int64_t>data, cost
            instruction.signals_failure = kernel is not None and data == FAILURE_FLAG_SENTINEL
            self.instructions.push_back(instruction)
            self.cost += instruction.cost
            self.signals_failure |= instruction.signals_failure
        self.name, self.arity, self.result = name, arity, result
        self.result_type = TYPE_NAMES.index(result_type)
        self.check_flags = [flag for flag, _ in checks]
        self.is_select = condition is not None
        self.checks = tuple([check for _, check in checks])
        self.operand_dtypes = tuple(operand_dtypes)
        for i, (minimum, maximum) in enumerate(python_int_ranges):
            self.python_int_minima[i], self.python_int_maxima[i] = minimum, maximum

    cdef bint accepts_python_ints(self, const Operand* operands) noexcept:
        """Return whether every Python int in `operands` is within its operand's range."""
        cdef int i
        for i in range(self.arity):
            if operands[i].type_code == WEAK_INT and (
                operands[i].overflows_int64
                or not (
                    self.python_int_minima[i] <= operands[i].scalar.integer
                    <= self.python_int_maxima[i]
                )
            ):
                return False
        return True
