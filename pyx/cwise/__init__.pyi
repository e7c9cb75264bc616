# Generated from the op table by `python -m tools.codegen.generate`. Do not edit.
from typing import Any

from numpy.typing import DTypeLike

from cwise._api.diagnostics import info as info
from cwise._api.diagnostics import profile as profile
from cwise._api.threads import get_num_threads as get_num_threads
from cwise._api.threads import set_num_threads as set_num_threads
from cwise._api.threads import threads as threads
from cwise._cpu.runtime.allocator import empty_cache as empty_cache
from cwise._fuse.decorator import fuse as fuse
from cwise._quantized import QTensor as QTensor
from cwise._quantized.tensor import quantize as quantize

__all__: list[str]

def relu(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def relu6(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def relu_grad(
    grad: object,
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def relu6_grad(
    grad: object,
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def clip(
    x: object,
    min: object = None,
    max: object = None,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
    a_min: object = None,
    a_max: object = None,
) -> Any: ...

clamp = clip

def maximum(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def minimum(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def fmax(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def fmin(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def nan_to_num(
    x: object,
    out: object = None,
    *,
    nan: object = 0.0,
    posinf: object = None,
    neginf: object = None,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def add(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def subtract(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def multiply(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def divide(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def negative(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def positive(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def reciprocal(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def abs(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

absolute = abs

def fabs(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def copysign(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def heaviside(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def square(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def sign(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def sqrt(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def mul_ftz(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def fast_divide(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def fast_divide_ftz(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def floor_divide(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def remainder(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

mod = remainder

def fmod(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def exp(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def exp2(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def expm1(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def tanh(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def fast_exp(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def log(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def log1p(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def log2(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def log10(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def xlogy(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def logit(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def logaddexp(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def cbrt(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def rsqrt(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def pow(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

power = pow

def erf(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def erfc(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def ndtr(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def sin(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def cos(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def tan(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def radians(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

deg2rad = radians

def degrees(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

rad2deg = degrees

def arcsin(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

asin = arcsin

def arccos(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

acos = arccos

def arctan(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

atan = arctan

def arctan2(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

atan2 = arctan2

def hypot(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def sinh(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def cosh(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def arcsinh(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

asinh = arcsinh

def arccosh(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

acosh = arccosh

def arctanh(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

atanh = arctanh

def sigmoid(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def fast_sigmoid(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def softplus(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

log1pexp = softplus

def log_sigmoid(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def silu(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def mish(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def gelu(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def gelu_tanh(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def leaky_relu(
    x: object,
    alpha: object = 0.01,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def elu(
    x: object,
    alpha: object = 1.0,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def hardsigmoid(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def hardswish(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def sigmoid_grad(
    grad: object,
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def tanh_grad(
    grad: object,
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def softplus_grad(
    grad: object,
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def log_sigmoid_grad(
    grad: object,
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def silu_grad(
    grad: object,
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def mish_grad(
    grad: object,
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def gelu_grad(
    grad: object,
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def gelu_tanh_grad(
    grad: object,
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def leaky_relu_grad(
    grad: object,
    x: object,
    alpha: object = 0.01,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def elu_grad(
    grad: object,
    x: object,
    alpha: object = 1.0,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def hardsigmoid_grad(
    grad: object,
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def hardswish_grad(
    grad: object,
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def floor(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def ceil(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def trunc(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def round(
    x: object,
    out: object = None,
    *,
    decimals: object = 0,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def rint(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def round_away(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def lround(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def less(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def less_equal(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def greater(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def greater_equal(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def equal(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def not_equal(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def isnan(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def isfinite(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def isinf(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def signbit(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def where(
    condition: object,
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def astype(
    x: object,
    dtype: DTypeLike | None,
    out: object = None,
    *,
    where: object = True,
    order: object = 'K',
    casting: object = 'unsafe',
) -> Any: ...
def bitwise_and(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def bitwise_or(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def bitwise_xor(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def invert(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

bitwise_not = invert


bitwise_invert = invert

def left_shift(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

bitwise_left_shift = left_shift

def right_shift(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...

bitwise_right_shift = right_shift

def logical_and(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def logical_or(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def logical_xor(
    x1: object,
    x2: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def logical_not(
    x: object,
    out: object = None,
    *,
    dtype: DTypeLike | None = None,
    where: object = True,
    order: object = 'K',
    casting: object = 'same_kind',
) -> Any: ...
def sum(
    a: object,
    axis: object = None,
    dtype: DTypeLike | None = None,
    out: object = None,
    keepdims: object = False,
    initial: object = None,
    where: object = True,
) -> Any: ...
def mean(
    a: object,
    axis: object = None,
    dtype: DTypeLike | None = None,
    out: object = None,
    keepdims: object = False,
    *,
    where: object = True,
) -> Any: ...
def var(
    a: object,
    axis: object = None,
    dtype: DTypeLike | None = None,
    out: object = None,
    ddof: object = 0,
    keepdims: object = False,
    *,
    where: object = True,
    mean: object = None,
    correction: object = None,
) -> Any: ...
def std(
    a: object,
    axis: object = None,
    dtype: DTypeLike | None = None,
    out: object = None,
    ddof: object = 0,
    keepdims: object = False,
    *,
    where: object = True,
    mean: object = None,
    correction: object = None,
) -> Any: ...
def max(
    a: object,
    axis: object = None,
    out: object = None,
    keepdims: object = False,
    initial: object = None,
    where: object = True,
) -> Any: ...
def min(
    a: object,
    axis: object = None,
    out: object = None,
    keepdims: object = False,
    initial: object = None,
    where: object = True,
) -> Any: ...
def argmax(
    a: object,
    axis: object = None,
    out: object = None,
    *,
    keepdims: object = False,
) -> Any: ...
def argmin(
    a: object,
    axis: object = None,
    out: object = None,
    *,
    keepdims: object = False,
) -> Any: ...
def prod(
    a: object,
    axis: object = None,
    dtype: DTypeLike | None = None,
    out: object = None,
    keepdims: object = False,
    initial: object = None,
    where: object = True,
) -> Any: ...
def any(
    a: object,
    axis: object = None,
    out: object = None,
    keepdims: object = False,
    *,
    where: object = True,
) -> Any: ...
def all(
    a: object,
    axis: object = None,
    out: object = None,
    keepdims: object = False,
    *,
    where: object = True,
) -> Any: ...
def count_nonzero(
    a: object,
    axis: object = None,
    *,
    keepdims: object = False,
) -> Any: ...
def nansum(
    a: object,
    axis: object = None,
    dtype: DTypeLike | None = None,
    out: object = None,
    keepdims: object = False,
    initial: object = None,
    where: object = True,
) -> Any: ...
def nanmean(
    a: object,
    axis: object = None,
    dtype: DTypeLike | None = None,
    out: object = None,
    keepdims: object = False,
    *,
    where: object = True,
) -> Any: ...
def nanvar(
    a: object,
    axis: object = None,
    dtype: DTypeLike | None = None,
    out: object = None,
    ddof: object = 0,
    keepdims: object = False,
    *,
    where: object = True,
    mean: object = None,
    correction: object = None,
) -> Any: ...
def nanstd(
    a: object,
    axis: object = None,
    dtype: DTypeLike | None = None,
    out: object = None,
    ddof: object = 0,
    keepdims: object = False,
    *,
    where: object = True,
    mean: object = None,
    correction: object = None,
) -> Any: ...
def nanmax(
    a: object,
    axis: object = None,
    out: object = None,
    keepdims: object = False,
    initial: object = None,
    where: object = True,
) -> Any: ...
def nanmin(
    a: object,
    axis: object = None,
    out: object = None,
    keepdims: object = False,
    initial: object = None,
    where: object = True,
) -> Any: ...
def nanargmax(
    a: object,
    axis: object = None,
    out: object = None,
    *,
    keepdims: object = False,
) -> Any: ...
def nanargmin(
    a: object,
    axis: object = None,
    out: object = None,
    *,
    keepdims: object = False,
) -> Any: ...
def softmax(
    x: object,
    axis: object = -1,
    *,
    out: object = None,
) -> Any: ...
def log_softmax(
    x: object,
    axis: object = -1,
    *,
    out: object = None,
) -> Any: ...
def logsumexp(
    x: object,
    axis: object = None,
    keepdims: object = False,
    *,
    out: object = None,
) -> Any: ...
def layer_norm(
    x: object,
    weight: object = None,
    bias: object = None,
    eps: object = 1e-05,
    *,
    out: object = None,
) -> Any: ...
def rms_norm(
    x: object,
    weight: object = None,
    eps: object = 1e-06,
    *,
    out: object = None,
) -> Any: ...
def take(
    a: object,
    indices: object,
    axis: object = None,
    out: object = None,
    mode: object = 'raise',
) -> Any: ...
def cumsum(
    a: object,
    axis: object = None,
    dtype: DTypeLike | None = None,
    out: object = None,
) -> Any: ...
def cumprod(
    a: object,
    axis: object = None,
    dtype: DTypeLike | None = None,
    out: object = None,
) -> Any: ...
def searchsorted(
    a: object,
    v: object,
    side: object = 'left',
    sorter: object = None,
) -> Any: ...
def digitize(
    x: object,
    bins: object,
    right: object = False,
) -> Any: ...
def interp(
    x: object,
    xp: object,
    fp: object,
    left: object = None,
    right: object = None,
    period: object = None,
) -> Any: ...
def bincount(
    x: object,
    /,
    weights: object = None,
    minlength: object = 0,
) -> Any: ...
