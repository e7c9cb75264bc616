"""Memory between inaccessible pages, where an out-of-bounds access crashes the test."""

import ctypes
import mmap

import numpy as np


def allocate_between_guard_pages(byte_count):
    """Return a uint8 array of `byte_count` rounded up to whole pages, between two guard pages."""
    mprotect = ctypes.CDLL(None).mprotect
    mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    page = mmap.PAGESIZE
    region = np.frombuffer(mmap.mmap(-1, (-(-byte_count // page) + 2) * page), np.uint8)
    for guard_page in (region[:page], region[-page:]):
        assert mprotect(guard_page.ctypes.data, page, 0) == 0
    return region[page:-page]
