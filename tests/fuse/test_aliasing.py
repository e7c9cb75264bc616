"""A lazy op reads its operands before any later write to them (write-after-read hazards)."""

import threading
from collections import deque
from dataclasses import dataclass
from types import SimpleNamespace

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value
from tests.support.outcomes import compare_with_eager

SIZES = [8, 100_000]  # below and above the fusion threshold


def clear(array):
    array[:] = 0


def create_mutators(buffer):
    """Return functions, by name, that add `buffer` to their argument and then zero `buffer`."""
    holder = SimpleNamespace(items=[buffer], fill=buffer.fill)

    def write_by_index(x):
        y = x + buffer
        buffer[:] = 0
        return y

    def write_by_operator(x):
        alias = buffer
        y = x + alias
        alias *= 0
        return y

    def write_by_method(x):
        return (x + buffer, buffer.fill(0))[0]

    def write_by_bound_method(x):
        return (x + holder.items[0], holder.fill(0))[0]

    def write_by_keyword_out(x):
        return x + buffer + np.multiply(buffer, 0, out=buffer)

    def write_by_positional_out(x):
        return x + buffer + np.multiply(buffer, 0, buffer)

    def write_by_cwise_out(x):
        return x + buffer + cw.multiply(buffer, 0, buffer)

    def write_by_positional_clip(x):
        return x + buffer + buffer.clip(0, 0, buffer)

    def write_by_helper(x):
        return (x + buffer, clear(buffer))[0]

    def write_by_conditional_callee(x):
        return x + buffer + (np.subtract if len(x) else np.add)(buffer, buffer, buffer)

    def write_by_comprehension(x):
        return (x + buffer, [clear(array) for array in holder.items])[0]

    def write_by_default(x, target=buffer):
        return (x + target, clear(target))[0]

    def write_by_traced_out(x):
        y = x + buffer
        np.multiply(x, 0, out=buffer)
        return y

    return {name: value for name, value in locals().items() if name.startswith("write_by_")}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", create_mutators(np.zeros(1)))
@pytest.mark.parametrize("buffer_is_argument", [False, True])
def test_write_after_read_keeps_the_earlier_result(name, size, buffer_is_argument):
    buffer = np.ones(size)
    result = cw.fuse(create_mutators(buffer)[name])(buffer if buffer_is_argument else np.ones(size))
    assert_same_value(result, np.full(size, 2.0))
    assert not buffer.any()


class Recurrent:
    def __init__(self, size):
        self.state = np.ones(size)

    def reset(self):
        self.state[:] = 0

    @cw.fuse
    def step(self, x):
        y = x * 2
        self.reset()
        return y


@pytest.mark.parametrize("size", SIZES)
def test_argument_mutated_through_self(size):
    cell = Recurrent(size)
    assert_same_value(cell.step(cell.state[::-1]), np.full(size, 2.0))


@pytest.mark.parametrize("size", SIZES)
def test_buffer_reused_in_a_loop(size):
    @cw.fuse
    def accumulate_reused_buffer(x):
        buffer = np.empty(size)
        for value in range(30):
            buffer.fill(value)
            x = x + buffer
        return x

    assert_same_value(accumulate_reused_buffer(np.zeros(size)), np.full(size, 435.0))


@dataclass(slots=True)
class Slotted:
    u: object

    def __call__(self):
        self.u += 1


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("holder", ["slots", "deque", "long list", "callback"])
def test_argument_mutated_through_an_indirect_reference(holder, size):
    u = np.ones(size)
    state, queue, parameters = Slotted(u), deque([u]), [*np.zeros((500, 1)), u]
    callbacks = [state]

    def increment(s):
        s.u += 1

    def run_callbacks():
        for callback in callbacks:
            callback()

    mutate = {
        "slots": lambda: increment(state),
        "deque": lambda: clear(queue[0]),
        "long list": lambda: clear(parameters[-1]),
        "callback": run_callbacks,
    }[holder]
    assert_same_value(cw.fuse(lambda x: (x * 2, mutate())[0])(u), np.full(size, 2.0))


class Holder:
    shared = None

    def __init__(self, u):
        self.u = u

    def increment(self):
        self.u += 1

    @classmethod
    def increment_shared(cls):
        cls.shared += 1


class TestIndirectWrites:
    def test_write_by_a_classmethod(self, x, monkeypatch):
        @cw.fuse
        def read_then_call_classmethod(u):
            y = u * 2
            Holder.increment_shared()
            return y

        monkeypatch.setattr(Holder, "shared", u := x.copy())
        assert_same_value((read_then_call_classmethod(u), u), (x * 2, x + 1))

    def test_write_by_a_method_of_a_new_object(self, x):
        def read_then_call_new_holder(u):
            y = u * 2
            Holder(u).increment()
            return y

        compare_with_eager(read_then_call_new_holder, x)

    def test_write_by_the_last_of_many_objects(self, x):
        holders = [Holder(np.zeros(1)) for _ in range(499)] + [Holder(u := x.copy())]

        @cw.fuse
        def read_then_call_holders(u):
            y = u * 2
            for holder in holders:
                holder.increment()
            return y

        assert_same_value((read_then_call_holders(u), u), (x * 2, x + 1))

    @pytest.mark.integration
    @pytest.mark.parametrize("as_tensor", [False, True])
    def test_read_precedes_a_write_by_an_optimizer_step(self, x, as_tensor):
        torch = pytest.importorskip("torch")
        weight = torch.nn.Parameter(torch.from_numpy(u := x.copy()))
        weight.grad = torch.ones_like(weight)
        optimizer = torch.optim.SGD([weight], lr=1)

        @cw.fuse
        def read_then_step_optimizer(u):
            y = u * 2
            optimizer.step()
            return y

        assert_same_value(
            (np.asarray(read_then_step_optimizer(weight.detach() if as_tensor else u)), u),
            (x * 2, x - 1),
        )

    def test_a_read_stays_inside_its_lock(self, x):
        lock, u = threading.Lock(), x.copy()
        requested, written = threading.Event(), threading.Event()

        def write_under_lock():
            requested.wait()
            with lock:
                u[:] = 0
            written.set()

        @cw.fuse
        def read_under_lock(u):
            with lock:
                requested.set()
                y = u * 2
            written.wait()
            return y

        (writer := threading.Thread(target=write_under_lock)).start()
        try:
            assert_same_value(read_under_lock(u), x * 2)
        finally:
            requested.set()
            writer.join()

    def test_read_precedes_context_manager_exit(self, x):
        class ZeroOnExit(Holder):
            def __enter__(self):
                pass

            def __exit__(self, *error):
                self.u.fill(0)

        def read_in_context(u):
            with ZeroOnExit(u):
                y = u * 2
            return y

        compare_with_eager(read_in_context, x)

    def test_read_precedes_a_write_by_positional_overwrite_input(self, x):
        def read_then_overwrite_input(x):
            y = x * 3
            np.median(x, None, None, True)
            return y

        assert_same_value(compare_with_eager(read_then_overwrite_input, x), x * 3)
