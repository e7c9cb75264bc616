"""Fast, accurate element-wise kernels for NumPy arrays."""

from cwise._api.diagnostics import info, profile
from cwise._api.elementwise import OPS as _OPS
from cwise._api.indexing import INDEXING_OPS as _INDEXING_OPS
from cwise._api.reductions import REDUCTION_OPS as _REDUCTION_OPS
from cwise._api.threads import get_num_threads, set_num_threads, threads
from cwise._cpu.runtime.allocator import empty_cache
from cwise._fuse.decorator import fuse
from cwise._quantized import QTensor, quantize

globals().update(_OPS | _REDUCTION_OPS | _INDEXING_OPS)
__all__ = [
    "QTensor",
    "empty_cache",
    "fuse",
    "get_num_threads",
    "info",
    "profile",
    "quantize",
    "set_num_threads",
    "threads",
]
__all__ += _OPS | _REDUCTION_OPS | _INDEXING_OPS


def load_ipython_extension(shell: object) -> None:
    """Register the `%%fuse` cell magic. `%load_ext cwise` calls this."""
    from cwise._runner.notebook import register_magics

    register_magics(shell)
