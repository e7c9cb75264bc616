"""Converts arrays and scalars to `Operand` structs, and dtypes to and from integer type codes."""
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.string cimport memcpy
from libcpp.algorithm cimport reverse

cimport numpy as cnp

import numpy as np

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    bint is_numpy_scalar "PyArray_CheckScalar"(object value)
    PyObject* get_dtype_metadata "PyDataType_METADATA"(cnp.PyArray_Descr* dtype)

    ctypedef struct PyArrayObject_fields:
        cnp.PyArray_Descr* descr

# "bfloat16_bits" is bfloat16 data from a library without a NumPy dtype for it, such as PyTorch.
TYPE_NAMES = (
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "longdouble", "bfloat16", "bfloat16_bits",
)
BFLOAT16_BITS = np.dtype([("bfloat16", np.uint16)])
MIN_SCALAR_TYPE_CODE = SCALAR_FLAG

cdef enum:
    BFLOAT16 = 13  # its index in TYPE_NAMES
    BUILTIN_TYPE_COUNT = 24  # NumPy's built-in numeric dtypes have type numbers below this

# The dtype of each type index. NumPy has no bfloat16, so the first such operand supplies that one.
cdef list dtypes = [*map(np.dtype, TYPE_NAMES[:BFLOAT16]), None, BFLOAT16_BITS]
cdef int indices_by_type_num[BUILTIN_TYPE_COUNT]
for _type_num in range(BUILTIN_TYPE_COUNT):
    indices_by_type_num[_type_num] = -1
for _dtype in map(np.dtype, "?bhilqBHILQefdg"):
    indices_by_type_num[_dtype.num] = 12 if _dtype.char == "g" else dtypes.index(_dtype)


cdef int get_type_index(cnp.dtype dtype) except -2:
    """Return the index of `dtype` in TYPE_NAMES, or -1 if it is not supported."""
    if 0 <= dtype.type_num < BUILTIN_TYPE_COUNT:
        return BFLOAT16 + 1 if dtype is BFLOAT16_BITS else indices_by_type_num[dtype.type_num]
    if dtype is not dtypes[BFLOAT16]:
        if (<object>dtype).type.__name__ != "bfloat16" or dtype.itemsize != 2:
            return -1
        dtypes[BFLOAT16] = np.dtype((<object>dtype).type)
    return BFLOAT16


cdef cnp.dtype get_dtype(int type_index):
    return <cnp.dtype>dtypes[type_index]


cdef int get_itemsize(int type_code) except -1:
    return 8 if type_code >= WEAK_INT else get_dtype(type_code & TYPE_MASK).itemsize


def get_dtype_name(cnp.dtype dtype not None) -> str | None:
    """Return the entry of TYPE_NAMES for `dtype`, or None if it is not supported."""
    cdef int type_index = get_type_index(dtype)
    return None if type_index < 0 else TYPE_NAMES[type_index]


def get_type_code_name(int type_code) -> str:
    """Return the dtype name of `type_code`, or "int", "float" or "None" for a Python object."""
    if type_code >= WEAK_INT:
        return ("int", "float", "None")[type_code - WEAK_INT]
    return TYPE_NAMES[type_code & TYPE_MASK]


cdef bint bind_array(cnp.ndarray array, Operand* operand) except -1:
    """Point `operand` at the data of `array`. Return False if its dtype is not supported."""
    operand.array = <PyObject*>array
    operand.data = cnp.PyArray_BYTES(array)
    operand.ndim = cnp.PyArray_NDIM(array)
    operand.shape = cnp.PyArray_DIMS(array)
    operand.strides = cnp.PyArray_STRIDES(array)
    operand.type_code = get_type_index(<cnp.dtype>cnp.PyArray_DESCR(array))
    operand.itemsize = cnp.PyArray_ITEMSIZE(array)
    operand.is_byteswapped = not cnp.PyArray_ISNOTSWAPPED(array)
    operand.is_aligned = cnp.PyArray_ISALIGNED(array)
    operand.is_contiguous = cnp.PyArray_IS_C_CONTIGUOUS(array)
    operand.overflows_int64 = False
    return operand.type_code >= 0


cdef bint bind_operand(object value, Operand* operand) except -1:
    """Fill `operand` from the input `value`.

    Return False unless `value` is None, or an exact ndarray or a scalar of a supported dtype.
    """
    cdef int overflow = 0
    cdef cnp.dtype dtype
    operand.is_byteswapped = False
    operand.itemsize = 8
    operand.scalar.integer = 0
    if type(value) is cnp.ndarray:
        if not bind_array(<cnp.ndarray>value, operand):
            return False
        if operand.ndim:
            return True
        # Copy the value of a 0-d array, so that it cannot alias an output.
        memcpy(&operand.scalar, operand.data, operand.itemsize)
        if operand.is_byteswapped:
            reverse(<char*>&operand.scalar, <char*>&operand.scalar + operand.itemsize)
        operand.type_code |= SCALAR_FLAG
        operand.is_byteswapped = False
    elif type(value) is float:
        operand.type_code = WEAK_FLOAT
        operand.scalar.real = PyFloat_AS_DOUBLE(value)
    elif type(value) is int:
        operand.type_code = WEAK_INT
        operand.scalar.integer = PyLong_AsLongLongAndOverflow(value, &overflow)
    elif value is None:
        operand.type_code = ABSENT
    elif type(value) is bool:
        operand.type_code = BOOL | SCALAR_FLAG
        operand.itemsize = 1
        (<char*>&operand.scalar)[0] = value is True
    elif is_numpy_scalar(value) and not cnp.PyArray_Check(value):
        dtype = cnp.PyArray_DescrFromScalar(value)
        operand.type_code = get_type_index(dtype) | SCALAR_FLAG
        if operand.type_code < 0:
            return False
        if operand.type_code & TYPE_MASK >= BFLOAT16:  # PyArray_ScalarAsCtype cannot read these
            return bind_operand(np.asarray(value), operand)
        operand.itemsize = dtype.itemsize
        cnp.PyArray_ScalarAsCtype(value, &operand.scalar)
    else:
        return False
    operand.array = NULL
    operand.data = NULL
    operand.ndim = 0
    operand.overflows_int64 = overflow
    return True


cdef tuple make_shape_tuple(int ndim, const cnp.npy_intp* shape):
    return tuple([shape[axis] for axis in range(ndim)])


cdef object LONG_LONG_SCALAR = np.longlong, UNSIGNED_LONG_LONG_SCALAR = np.ulonglong


cdef bint has_nonstandard_dtype(object value) noexcept:
    """Whether `value` has the dtype `long long` or one with metadata. Type codes lose both."""
    if type(value) is not cnp.ndarray:
        return type(value) is LONG_LONG_SCALAR or type(value) is UNSIGNED_LONG_LONG_SCALAR
    array = <cnp.ndarray>value
    return (
        cnp.PyArray_TYPE(array) in (cnp.NPY_LONGLONG, cnp.NPY_ULONGLONG)
        or get_dtype_metadata(cnp.PyArray_DESCR(array)) != NULL
    )


cdef inline int get_type_num(object value) except -2:
    """Return NumPy's type number if `value` is an array or a NumPy scalar, or else -1."""
    if cnp.PyArray_Check(value):
        return cnp.PyArray_TYPE(<cnp.ndarray>value)
    return cnp.PyArray_DescrFromScalar(value).type_num if is_numpy_scalar(value) else -1


cdef object preserve_long_long(object result, object definition, first, second, third, dtype):
    """Change a new `result` from `long` to `long long` where NumPy would return that type.

    `dtype` decides if it is given, and otherwise the operands do. The two C types share a type
    code, but have different NumPy type numbers.
    """
    cdef int type_num = get_type_num(result)
    if type_num != cnp.NPY_LONG and type_num != cnp.NPY_ULONG:
        return result
    type_num = cnp.NPY_LONGLONG if type_num == cnp.NPY_LONG else cnp.NPY_ULONGLONG
    if dtype is not None:
        if cnp.dtype(dtype).type_num != type_num:
            return result
    elif get_type_num(second) != type_num and get_type_num(third) != type_num:
        if get_type_num(first) != type_num or definition.operands[0] == "condition":
            return result
    long_long_dtype = cnp.PyArray_DescrFromType(type_num)
    if not cnp.PyArray_Check(result):
        return (<object>long_long_dtype).type(result)
    # Replace the dtype in place, since a view would not own its data. `result` is not shared yet.
    cdef PyArrayObject_fields* fields = <PyArrayObject_fields*><PyObject*>result
    Py_INCREF(long_long_dtype)
    Py_XDECREF(<PyObject*>fields.descr)
    fields.descr = <cnp.PyArray_Descr*><PyObject*>long_long_dtype
    return result
