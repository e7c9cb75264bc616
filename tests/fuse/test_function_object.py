"""A fused function binds, copies and takes attributes and keywords as the wrapped object does."""

import copy
import functools
import inspect
import pickle
import pydoc
import types
import weakref

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import (
    assert_same_value,
    capture_explain_output,
    get_pass_sizes,
    import_source,
    sample_normal,
)
from tests.support.multi_output import lstm_gates
from tests.support.outcomes import LARGE, each_size

ANNOTATED_MODULE = """
from functools import partial
from typing import TYPE_CHECKING
import cwise as cw
if TYPE_CHECKING:
    from absent_module import Array

class Vector:
    def __init__(self, data: Array):
        self.data = data

    @cw.fuse
    def add(self, other: Vector) -> Vector:
        def double(x: Array) -> Array:
            return x * 2
        total: Array = double(self.data) + other.data
        return Vector(total)

    def __call__(self, x: Array):
        return x * self.data

def scale(x: Array, factor: Array) -> Array:
    return x * factor
"""


@each_size
def test_annotations_are_not_evaluated(size, tmp_path):
    module, x = import_source(tmp_path, ANNOTATED_MODULE), np.ones(size)
    vector = module.Vector(x)
    assert vector.add(vector).data.tolist() == [3] * size
    assert size != LARGE or get_pass_sizes(vector.add, vector) == [size]
    assert module.Vector.add.__annotations__ == {"other": module.Vector, "return": module.Vector}
    doubling = module.Vector(2)
    for function in (functools.partial(module.scale, factor=2), doubling, doubling.__call__):
        assert cw.fuse(function)(x, out=np.zeros(size)).tolist() == [2] * size


class Scaler:
    factor = 3

    def scale(self, x):
        return x * self.factor + 1

    @cw.fuse
    def fused_scale(self, x):
        return x * self.factor + 1

    def __call__(self, x):
        return x * self.factor + 1


class Base:
    @cw.fuse
    @staticmethod
    def static(x):
        return x * 3 + 1

    @cw.fuse
    @classmethod
    def by_class(cls, x):
        return x * cls.factor + 1

    @cw.fuse
    def __init_subclass__(cls, factor):
        cls.factor = factor

    @cw.fuse
    def __class_getitem__(cls, key):
        return cls, key

    @cw.fuse
    def __new__(cls):
        return super().__new__(cls)

    ufunc = cw.fuse(np.negative)
    bound_method = cw.fuse(Scaler().scale)
    bound_fused_method = Scaler().fused_scale
    instance = cw.fuse(Scaler())
    cached = cw.fuse(functools.cache(lambda self: self.factor))
    __call__ = cw.fuse(Scaler().scale)


class Derived(Base, factor=3):
    pass


@each_size
@pytest.mark.parametrize(
    "name", ["static", "by_class", "bound_method", "bound_fused_method", "instance"]
)
def test_descriptors_bind_as_undecorated(name, size, capsys):
    x = np.ones(size)
    for owner in (Derived, Derived()):
        assert getattr(owner, name)(x).tolist() == [4] * size
        caller = cw.fuse(lambda x, owner=owner: getattr(owner, name)(x) * 2)
        assert caller(x).tolist() == [8] * size
        assert size != LARGE or "1 pass" in capture_explain_output(capsys, getattr(owner, name), x)


def test_special_methods_and_builtins_bind_as_undecorated():
    instance, x = Derived(), np.ones(3)
    assert (Derived.factor, Derived[5], instance.cached()) == (3, (Derived, 5), 3)
    assert type(instance.__new__(Derived)) is Derived
    assert instance.ufunc(x).tolist() == [-1] * 3
    assert instance(x).tolist() == cw.fuse(lambda x: instance(x))(x).tolist() == [4] * 3
    assert Derived.by_class.__self__ is Derived
    assert weakref.WeakMethod((scaler := Scaler()).fused_scale)() == scaler.fused_scale


@each_size
def test_out_and_where_belong_to_a_function_with_var_keywords(size):
    def negate(x, **options):
        return np.negative(x, **options) + 1

    x, buffer = np.full(size, 3.0), np.zeros(size)
    assert cw.fuse(negate)(x, out=buffer).tolist() == [-2] * size
    assert buffer.tolist() == [-3] * size
    assert cw.fuse(lambda x: cw.fuse(negate)(x + 1, out=buffer))(x).tolist() == [-3] * size
    assert buffer.tolist() == [-4] * size
    assert cw.fuse(lambda **options: options)(where=1, out=None) == {"where": 1, "out": None}


def test_positional_only_parameter_leaves_out_to_the_decorator():
    buffer = np.zeros(3)
    assert cw.fuse(lambda out, /: out + 1)(np.ones(3), out=buffer) is buffer
    assert cw.fuse(abs)(np.full(3, -5.0), out=buffer).tolist() == [5] * 3


def create_closure(factor):
    @cw.fuse
    def scale(x, offset=1, *, sign=1):
        """Scale `x`."""
        return sign * (x * factor + offset)

    return scale


@each_size
def test_attribute_writes_reach_the_function(size):
    fused, x = create_closure(2), np.ones(size)
    assert fused(x)[0] == 3
    fused.__defaults__, fused.__kwdefaults__, fused.label = (5,), {"sign": -1}, "scale"
    assert fused(x)[0] == -7
    assert inspect.signature(fused).parameters["offset"].default == 5
    assert vars(fused) == vars(fused.__wrapped__) == {"label": "scale"}
    assert fused.__module__ == __name__
    assert "Scale `x`." in pydoc.render_doc(fused)
    del fused.label
    assert not hasattr(fused, "label")
    fused.__code__ = (lambda x, out, *, sign: x * size + out).__code__
    assert fused(x, out=2)[0] == 4  # the closure's cell holds 2


def test_copies_are_those_of_the_wrapped_object():
    fused = create_closure(2)
    assert copy.copy(fused) is copy.deepcopy(fused) is fused
    original = cw.fuse(Scaler())
    original.factor = 4
    clone = copy.deepcopy(original)
    original.factor = 5
    assert (clone(np.ones(1))[0], original(np.ones(1))[0]) == (5, 6)
    scaler = Scaler()
    assert copy.deepcopy(scaler.fused_scale).__self__ is not scaler
    assert pickle.loads(pickle.dumps(original))(np.ones(1))[0] == 6


def test_cloudpickle_keeps_attributes_and_defaults():
    cloudpickle = pytest.importorskip("cloudpickle")
    fused = create_closure(2)
    fused.label, fused.__defaults__ = "scale", (5,)
    clone = cloudpickle.loads(cloudpickle.dumps(fused))
    assert (clone.label, clone(np.ones(LARGE))[0]) == ("scale", 7)
    assert get_pass_sizes(clone, np.ones(LARGE)) == [LARGE]


class Affine:
    def __init__(self, factor):
        self.factor = factor

    @cw.fuse
    def apply(self, x):
        """Scale."""
        return x * self.factor + 1

    @staticmethod
    @cw.fuse
    def double(x):
        return x * 2


def test_methods_bind_and_explain(capsys, defer_all_ops):
    x = sample_normal(5)
    assert_same_value(Affine(2).apply(x), x * 2 + 1)
    assert_same_value(Affine.apply(Affine(3), x), x * 3 + 1)
    assert_same_value(Affine(0).double(x), x * 2)
    assert inspect.ismethod(Affine(2).apply) and Affine(2).apply.__func__ is Affine.apply
    assert "1 pass" in capture_explain_output(capsys, Affine(2).apply, x)


def test_non_callable_raises_type_error(defer_all_ops):
    with pytest.raises(TypeError, match="function must be callable"):
        cw.fuse(3)


X = sample_normal(10_000)


def test_builtin_can_be_fused_and_pickled():
    assert_same_value(pickle.loads(pickle.dumps(cw.fuse(np.abs)))(X), np.abs(X))


def test_keeps_name_docstring_and_signature(defer_all_ops):
    assert (lstm_gates.__name__, lstm_gates.__doc__) == ("lstm_gates", "Apply the LSTM gates.")
    assert list(inspect.signature(lstm_gates).parameters) == list("ifgoc")
    method = Affine(2).apply
    assert (method.__name__, method.__doc__) == ("apply", "Scale.")
    assert list(inspect.signature(method).parameters) == ["x"]


def triple(x):
    return x * 3


def test_fused_functions_and_methods_can_be_pickled(defer_all_ops):
    x = sample_normal(5)
    assert pickle.loads(pickle.dumps(lstm_gates)) is lstm_gates
    assert_same_value(pickle.loads(pickle.dumps(cw.fuse(triple)))(x), x * 3)
    assert_same_value(pickle.loads(pickle.dumps(Affine(2).apply))(x), x * 2 + 1)


class Doubler:
    @cw.fuse
    @classmethod
    def scale(cls, x):
        return x * 2


def test_class_method_can_be_pickled():
    for method in (Doubler.scale, Doubler().scale):
        assert pickle.loads(pickle.dumps(method)) == Doubler.scale


def test_local_class_with_a_class_method_can_be_cloudpickled():
    class Local:
        @cw.fuse
        @classmethod
        def scale(cls, x):
            return x * 2

    clone = pickle.loads(pytest.importorskip("cloudpickle").dumps(Local))
    assert_same_value(clone.scale(X), X * 2)


def test_bound_method_has_the_attributes_of_an_undecorated_one():
    instance = Affine(2)
    method = instance.apply
    assert method.__module__ == __name__
    assert method == types.MethodType(Affine.apply, instance) == method
    assert not hasattr(method, "func") and not hasattr(method, "args")
    with pytest.raises(AttributeError):
        method.label = "scale"


def test_assigned_attributes_are_kept():
    descriptor, fused = staticmethod(triple), cw.fuse(lambda x: x)
    descriptor.label = fused.explain = "assigned"
    assert cw.fuse(descriptor).label == fused.explain == "assigned"
