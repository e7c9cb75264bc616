"""The allow-list of NumPy's Python functions that are rewritten from their own source.

A function is listed if its time is spent in ufuncs and reductions. It must not take `like=`, whose
dispatcher changes the argument list. Functions that derive an index or a count from an inexact op,
such as `histogram` and `quantile`, are omitted: cwise's rounding could change that result.

A function that also has a decomposition runs its source only for the calls that this declines.
"""

import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from cwise._fuse.rules.function_table import ANY_COUNT, FunctionRule


class SourceRule(NamedTuple):
    """The calls of one function that run its rewritten source."""

    # The minimum size of a call, as a multiple of the fusion threshold. By default, the size is the
    # element count of the largest argument.
    threshold_multiplier: int = 2
    takes_length: bool = False  # the size is the first argument, an int
    is_outer_product: bool = False  # the size is the product of the arguments' element counts
    # The function compares the inexact absolute values of complex numbers, so NumPy runs those.
    rejects_complex: bool = False


DEFAULT_RULE = SourceRule()
# For functions with a few cheap ops, and for those that gain only once their temporary arrays no
# longer fit the L2 cache.
SHORT_RULE = SourceRule(threshold_multiplier=8)
MEMORY_BOUND_RULE = SourceRule(threshold_multiplier=32)
LENGTH_RULE = SourceRule(takes_length=True)
POLYNOMIAL_PREFIXES = {
    "chebyshev": "cheb", "hermite": "herm", "hermite_e": "herme", "laguerre": "lag",
    "legendre": "leg", "polynomial": "poly",
}  # fmt: skip
# The submodule of `numpy`, qualified names separated by spaces, and their rule.
SOURCE_GROUPS = [
    ("lib._function_base_impl", "angle sinc unwrap piecewise i0 _i0_1 _i0_2 _chbevl", DEFAULT_RULE),
    ("lib._function_base_impl", "gradient trapezoid", SHORT_RULE),
    ("lib._function_base_impl", "average _weights_are_valid diff", MEMORY_BOUND_RULE),
    ("lib._function_base_impl", "bartlett blackman hamming hanning kaiser", LENGTH_RULE),
    ("lib._arraysetops_impl", "isin _isin", SHORT_RULE),
    ("lib._arraysetops_impl", "ediff1d", MEMORY_BOUND_RULE),
    ("lib._polynomial_impl", "polyval poly1d.__call__", DEFAULT_RULE),
    ("lib._twodim_base_impl", "tril triu", SHORT_RULE),
    ("_core.numeric", "allclose isclose", SourceRule(rejects_complex=True)),
    ("_core.numeric", "cross", MEMORY_BOUND_RULE),
    ("_core.numeric", "outer", SourceRule(is_outer_product=True)),
    ("linalg._linalg", "outer", SourceRule(is_outer_product=True)),
    ("polynomial.chebyshev", "chebpts1 chebpts2", LENGTH_RULE),
    ("polynomial.chebyshev", "chebweight", DEFAULT_RULE),
    ("polynomial.polynomial", "polyvalfromroots", DEFAULT_RULE),
    ("polynomial._polybase", "ABCPolyBase.__call__", DEFAULT_RULE),
    ("polynomial.polyutils", "mapdomain _valnd", DEFAULT_RULE),
    *(
        (f"polynomial.{module}", f"{x}val {x}val2d {x}val3d {x}vander", DEFAULT_RULE)
        for module, x in POLYNOMIAL_PREFIXES.items()
    ),
]
# By module name and qualified name, since `numpy.polynomial` is imported on first use.
SOURCE_RULES = {
    (f"numpy.{module}", name): rule
    for module, names, rule in SOURCE_GROUPS
    for name in names.split()
}
SOURCE_NAMES = frozenset(name for _, name in SOURCE_RULES)
# The read-only functions that the listed sources call. Without a rule, each call would flush.
HELPER_RULES: dict[Any, FunctionRule] = dict.fromkeys(
    [
        issubclass, list, tuple, operator.index, normalize_axis_index, normalize_axis_tuple,
        np.promote_types,
    ],
    FunctionRule(ANY_COUNT),
)  # fmt: skip
