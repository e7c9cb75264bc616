"""Reports which functions run as rewritten code."""

import sys

from cwise._fuse.tracer.lazy_array import HAS_LAZY_ARRAYS


def find_rewritten_functions(function, *args, **keywords):
    """Call `function`, and return the module name and qualified name of each rewritten frame."""
    names = set()

    def record_call(frame, event, _):
        if event == "call" and any(x is HAS_LAZY_ARRAYS for x in frame.f_code.co_consts):
            names.add((frame.f_globals["__name__"], frame.f_code.co_qualname))

    previous_profiler = sys.getprofile()
    sys.setprofile(record_call)
    try:
        function(*args, **keywords)
    finally:
        sys.setprofile(previous_profiler)
    return names
