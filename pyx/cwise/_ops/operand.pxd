from cpython.object cimport PyObject
from libc.stdint cimport int64_t

cimport numpy as cnp

# An operand's type code is its dtype's index in TYPE_NAMES, with SCALAR_FLAG set if it is 0-d.
# WEAK_INT, WEAK_FLOAT and ABSENT are the type codes of a Python int, a Python float and None.
cdef enum:
    BOOL = 0
    FLOAT64 = 11
    TYPE_MASK = 15
    SCALAR_FLAG = 16
    WEAK_INT = 32
    WEAK_FLOAT = 33
    ABSENT = 34
    TYPE_CODE_BITS = 6
    MAX_OPERANDS = 3

cdef union Scalar:
    int64_t integer
    double real
    long double extended  # makes the union large enough for any dtype

# An array or a scalar, as the input or output of an op.
cdef struct Operand:
    PyObject* array  # borrowed; NULL for a scalar, and for a result that is not allocated yet
    char* data
    int ndim
    cnp.npy_intp* shape
    cnp.npy_intp* strides
    int type_code
    int itemsize
    bint is_byteswapped
    bint is_aligned
    bint is_contiguous  # in C order
    bint overflows_int64  # whether it is a Python int outside the range of int64
    Scalar scalar  # the value of a 0-d input, in native byte order

cdef int get_type_index(cnp.dtype dtype) except -2
cdef cnp.dtype get_dtype(int type_index)
cdef int get_itemsize(int type_code) except -1
cdef bint bind_operand(object value, Operand* operand) except -1
cdef bint bind_array(cnp.ndarray array, Operand* operand) except -1
cdef tuple make_shape_tuple(int ndim, const cnp.npy_intp* shape)
cdef bint has_nonstandard_dtype(object value) noexcept
cdef object preserve_long_long(object result, object definition, first, second, third, dtype)
