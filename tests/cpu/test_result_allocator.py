"""Large results reuse freed memory blocks, and still behave as ordinary ndarrays."""

import contextvars
import ctypes
import os
import pickle

import cwise as cw
import numpy as np
import pytest
from numpy._core.multiarray import _ARRAY_API, get_handler_name

from tests.support.processes import get_script_output

MIB = 1 << 20


def allocate_result(size, value=1):
    return cw.abs(np.broadcast_to(np.uint8(value), size))


def get_cached_bytes():
    return cw.info()["cached_bytes"]


@pytest.fixture(autouse=True)
def empty_cache():
    cw.empty_cache()
    yield
    cw.empty_cache()


@pytest.mark.parametrize("size", [10, MIB])
def test_a_result_owns_its_data(size):
    result = allocate_result(size)
    assert type(result) is np.ndarray
    assert result.flags.owndata
    assert result.flags.writeable
    assert result.base is None
    assert np.array_equal(pickle.loads(pickle.dumps(result)), result)


def test_a_freed_block_is_aligned_and_reused():
    address = allocate_result(MIB).ctypes.data
    assert address % 64 == 0
    assert get_cached_bytes() == MIB
    assert allocate_result(MIB).ctypes.data == address
    cw.empty_cache()
    assert get_cached_bytes() == 0


@pytest.mark.parametrize("make_view", [lambda x: x[5:], memoryview, np.from_dlpack])
def test_view_keeps_its_block_alive(make_view):
    view = make_view(allocate_result(MIB, 1))
    assert get_cached_bytes() == 0
    others = [allocate_result(MIB, 2) for _ in range(3)]
    cw.empty_cache()
    assert (np.asarray(view) == 1).all()
    assert not any(np.shares_memory(view, other) for other in others)


def test_a_small_result_does_not_hold_a_large_block():
    allocate_result(8 * MIB)
    small = allocate_result(MIB)
    assert get_cached_bytes() == 8 * MIB
    assert small.all()


@pytest.mark.parametrize("size", [0, 100, MIB + 1, 3 * MIB])
def test_resize_keeps_the_values_and_zeroes_the_rest(size):
    allocate_result(3 * MIB, 9)
    result = allocate_result(MIB)
    result.resize(size, refcheck=False)
    assert result[:MIB].tolist() == [1] * min(size, MIB)
    assert not result[MIB:].any()


def test_the_cache_is_bounded():
    results = [allocate_result(40 * MIB) for _ in range(8)]
    del results
    assert 0 < get_cached_bytes() <= 256 * MIB
    cw.empty_cache()
    allocate_result(257 * MIB)
    assert get_cached_bytes() == 0


def test_numpy_keeps_its_own_allocator():
    initial_handler_name = get_handler_name()
    allocate_result(MIB)
    with pytest.raises(MemoryError):
        allocate_result(2**60)
    with pytest.raises(ZeroDivisionError):
        cw.remainder(allocate_result(MIB), 0)
    assert get_handler_name() == get_handler_name(np.empty(MIB)) == initial_handler_name


class Handler(ctypes.Structure):
    """NumPy's PyDataMem_Handler."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("allocator", ctypes.c_void_p * 5),
    )


CUSTOM_HANDLER, CAPSULE_NAME = Handler(b"custom", 1), b"mem_handler"


def install_custom_handler():
    """Install a renamed copy of NumPy's allocator through the C API, as in NEP 49."""
    function, address, value = ctypes.PYFUNCTYPE, ctypes.c_void_p, ctypes.py_object
    get_pointer = function(address, value, address)(("PyCapsule_GetPointer", ctypes.pythonapi))
    new_capsule = function(value, address, address, address)(("PyCapsule_New", ctypes.pythonapi))
    api = ctypes.cast(get_pointer(_ARRAY_API, None), ctypes.POINTER(address))
    # PyDataMem_SetHandler and PyDataMem_GetHandler
    set_handler, get_handler = function(value, value)(api[304]), function(value)(api[305])
    default = Handler.from_address(get_pointer(get_handler(), CAPSULE_NAME))
    CUSTOM_HANDLER.allocator = default.allocator
    set_handler(new_capsule(ctypes.addressof(CUSTOM_HANDLER), CAPSULE_NAME, None))


@pytest.mark.parametrize("size", [10, MIB])
def test_custom_allocator_is_used_for_every_result(size):
    allocate_result(MIB)
    context = contextvars.copy_context()
    context.run(install_custom_handler)
    for call in (lambda: allocate_result(size), lambda: cw.abs(np.ones(size, np.uint8))):
        result = context.run(call)
        assert get_handler_name(result) == context.run(get_handler_name) == "custom"
        assert result.all()
    assert get_cached_bytes() == MIB
    assert get_handler_name(allocate_result(MIB)) == "cwise"


@pytest.mark.skipif(
    not os.path.exists("/sys/kernel/mm/transparent_hugepage"), reason="needs Linux's huge pages"
)
@pytest.mark.parametrize(("setting", "is_advised"), [("0", False), ("1", True)])
def test_huge_pages_follow_the_numpy_setting(setting, is_advised):
    script = """
import numpy as np, cwise as cw
result = cw.abs(np.broadcast_to(np.uint8(1), 8 << 20))
for key, *fields in map(str.split, open("/proc/self/smaps")):
    if not key.endswith(":"):
        start, stop = (int(address, 16) for address in key.split("-"))
    elif key == "VmFlags:" and start <= result[4 << 20 :].ctypes.data < stop:
        print("hg" in fields)
"""
    assert get_script_output(script, NUMPY_MADVISE_HUGEPAGE=setting) == str(is_advised)
