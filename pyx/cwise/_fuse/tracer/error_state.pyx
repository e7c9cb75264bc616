"""Detects the settings under which NumPy or SciPy must run an op, to handle its errors.

cwise's kernels report no floating-point errors. They may replace a NumPy op only while NumPy would
ignore such errors or print a warning, and a SciPy op only while SciPy would ignore them.
"""
from cpython.contextvars cimport get_value
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE

from cwise._fuse.tracer.lazy_array cimport get_source_location, get_trace_state

import sys
import warnings
from functools import lru_cache

import numpy as np

from cwise._fuse.tracer.source_location import FALLBACK_CALLBACKS
from numpy._core._ufunc_config import _extobj_contextvar

# The start of the warning message for each error category of `np.errstate`.
MESSAGE_PREFIXES = {
    "divide": "divide by zero", "over": "overflow", "under": "underflow",
    "invalid": "invalid value",
}
OPERATION_NAMES = [
    f"{prefix}{name}" for prefix in ("", "scalar ") for name in (
        "cast", "dot", "reduce", *[x.__name__ for x in vars(np).values() if type(x) is np.ufunc],
    )
]

cdef object errstate_variable = _extobj_contextvar
cdef dict warnings_namespace = vars(warnings)
cdef bint has_context_filters = getattr(sys.flags, "context_aware_warnings", False)
# The last errstate object, a copy of the last warnings filters, and `find_fallback_cause` of those.
cdef tuple fallback_cause_cache = (None, [], None)


@lru_cache(maxsize=256)
def find_matching_messages(pattern, str category) -> frozenset:
    """Return the messages of NumPy's warnings for `category` that a filter's `pattern` matches."""
    prefix = MESSAGE_PREFIXES[category]
    messages = [f"{prefix} encountered in {name}" for name in OPERATION_NAMES]
    if type(pattern) is str:
        return frozenset(messages) & {pattern}
    return frozenset([x for x in messages if pattern is None or pattern.match(x)])


cdef bint is_filtered_to_error(str category, filters) except -1:
    """Return whether `filters` turn any of NumPy's warnings for `category` into an exception."""
    cdef frozenset unmatched = find_matching_messages(None, category)
    for action, pattern, warning_class, module, line_number in filters:
        if not issubclass(RuntimeWarning, warning_class):
            continue
        matched = find_matching_messages(pattern, category)
        if action == "error" and not unmatched.isdisjoint(matched):
            return True
        if module is None and not line_number:  # the filter applies at every call site
            unmatched -= matched
    return bool(unmatched) and warnings.defaultaction == "error"


cdef str find_fallback_cause(filters):
    """Return the setting that makes a floating-point error more than a printed warning, or None."""
    for category, mode in np.geterr().items():
        if mode not in ("ignore", "warn"):
            return f"np.errstate has {category}={mode!r}"
        if mode == "warn" and is_filtered_to_error(category, filters):
            return "a warnings filter turns RuntimeWarning into an error"
    return None


cdef int log_fallback(str cause) except -1:
    for callback in <list>FALLBACK_CALLBACKS:
        callback("", f"fallback to eager ops: {cause}", ())
    if get_trace_state().log:
        (<object>get_trace_state().log).add_fallback(
            get_source_location(), "", f"fallback to eager ops: {cause}", ()
        )
    return 0


cdef inline bint have_same_items(object filters, list copy) noexcept:
    """Compare by identity. `copy` keeps its items alive, so their addresses cannot be reused."""
    cdef Py_ssize_t i
    if type(filters) is not list or PyList_GET_SIZE(filters) != PyList_GET_SIZE(copy):
        return False
    for i in range(PyList_GET_SIZE(copy)):
        if PyList_GET_ITEM(filters, i) != PyList_GET_ITEM(copy, i):
            return False
    return True


cdef bint needs_numpy_error_handling() except -1:
    """Return whether a NumPy floating-point error would raise, call a handler or be logged.

    The cause is `np.errstate` or a warnings filter. If there is one, log it for `explain`.
    """
    global fallback_cause_cache
    errstate = get_value(errstate_variable)
    filters = warnings._get_filters() if has_context_filters else warnings_namespace["filters"]
    cached_errstate, cached_filters, cause = fallback_cause_cache
    if errstate is not cached_errstate or not have_same_items(filters, <list>cached_filters):
        filters = list(filters)
        cause = find_fallback_cause(filters)
        fallback_cause_cache = errstate, filters, cause
    if cause is None:
        return False
    log_fallback(cause)
    return True


cdef bint needs_scipy_error_handling(object get_error_modes) except -1:
    """Return whether `scipy.special.errstate` asks for a warning or an exception.

    If so, log the fallback for `explain`. The category "memory" does not count, because SciPy's
    versions of the ops that cwise replaces allocate no work memory.
    """
    for category, mode in (<dict>get_error_modes()).items():
        if mode != "ignore" and category != "memory":
            log_fallback(f"scipy.special.errstate has {category}={mode!r}")
            return True
    return False
