"""Memory maps and shared memory are read before their owner changes or releases them."""

from multiprocessing.shared_memory import SharedMemory

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value


def test_memmap_is_updated_in_place(tmp_path):
    @cw.fuse
    def update_and_flush(x):
        x += x * 2 + 1
        x.flush()

    update_and_flush(np.memmap(tmp_path / "data", np.float32, "w+", shape=4))
    assert np.fromfile(tmp_path / "data", np.float32).tolist() == [1] * 4


class TestBufferInvalidation:
    def test_a_mapped_file_is_overwritten(self, x, tmp_path):
        @cw.fuse
        def double_file(mapped, path):
            y = mapped * 2
            with open(path, "wb") as file:
                np.save(file, y)

        path = tmp_path / "x.npy"
        for view in (np.asanyarray, np.asarray):
            np.save(path, x)
            double_file(view(np.load(path, mmap_mode="r")), path)
            assert_same_value(np.load(path), x * 2)

    def test_a_mapped_file_is_truncated_outside_a_with(self, x, tmp_path):
        @cw.fuse
        def double_and_truncate(mapped, path):
            y = mapped * 2
            open(path, "wb").close()
            return y

        np.save(path := tmp_path / "x.npy", x)
        assert_same_value(
            double_and_truncate(np.asarray(np.load(path, mmap_mode="r")), path), x * 2
        )

    @pytest.fixture
    def shared_memory(self, x):
        memory = SharedMemory(create=True, size=x.nbytes)
        np.ndarray(x.shape, x.dtype, memory.buf)[:] = x
        yield memory
        memory.close()
        memory.unlink()

    def test_shared_memory_is_closed(self, x, shared_memory):
        @cw.fuse
        def read_and_close(a, memory):
            y = a * 2
            memory.close()
            return y

        assert_same_value(
            read_and_close(np.ndarray(x.shape, x.dtype, shared_memory.buf), shared_memory), x * 2
        )

    def test_shared_memory_is_closed_by_its_finalizer(self, x, shared_memory):
        def delete_owner(name, template):
            memory = SharedMemory(name)
            y = np.ndarray(template.shape, template.dtype, memory.buf) * 2
            del memory
            return y

        def rebind_owner(name, template):
            memory = SharedMemory(name)
            y = np.ndarray(template.shape, template.dtype, memory.buf) * 2
            memory = None
            return y

        def return_from_owner_scope(name, template):
            memory = SharedMemory(name)
            return np.ndarray(template.shape, template.dtype, memory.buf) * 2

        def return_from_callee_scope(name, template):
            return return_from_owner_scope(name, template) * 1

        for program in (
            delete_owner,
            rebind_owner,
            return_from_owner_scope,
            return_from_callee_scope,
        ):
            assert_same_value(cw.fuse(program)(shared_memory.name, x), x * 2)
