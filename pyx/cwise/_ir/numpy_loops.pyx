"""NumPy's ufunc inner loops, which have the signature of a kernel."""
from cpython.pycapsule cimport PyCapsule_New

cimport numpy as cnp

cnp.import_array()


def find_loop(cnp.ufunc ufunc not None, list type_numbers) -> tuple | None:
    """Return (kernel, data) of the loop for `type_numbers` (inputs, then output), or None."""
    cdef int i
    for i, signature in enumerate((<object>ufunc).types):
        types = [cnp.dtype(code).num for code in signature.replace("->", "")]
        if types == type_numbers and ufunc.functions[i] != NULL:
            data = <Py_ssize_t>ufunc.data[i] if ufunc.data else 0
            return PyCapsule_New(<void*>ufunc.functions[i], NULL, NULL), data
    return None
