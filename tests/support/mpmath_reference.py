"""Measures errors against mpmath, for longdouble and where no native float is precise enough."""

import numpy as np
from mpmath import mp

from tools.accuracy.error_metrics import compute_errors
from tools.accuracy.references import MPMATH_REFERENCES, convert_array, vectorize_function

PRECISION_BITS = 200


@np.errstate(all="ignore")
def assert_within_bound(definition, function, results, *operands):
    """Assert that `results` are within the op's error bound of `function(*operands)`.

    `function` takes and returns mpmath numbers. The operands must be finite.
    """

    def evaluate_reference(*arrays):
        return vectorize_function(function)(*(convert_array(x, object) for x in arrays))

    with mp.workprec(max(PRECISION_BITS, mp.prec)):
        errors = compute_errors(
            definition, operands, results, evaluate_reference(*operands), evaluate_reference
        )
    index = errors.argmax()
    context = errors[index], results[index], [x[index] for x in operands]
    assert errors[index] <= definition.error_bound.ulp, context


def restrict_to_domain(definition, operands):
    """Map `operands` in place into the op's real domain, and return them without its poles."""
    x = operands[-1] if definition.name == "xlogy" else operands[0]
    if definition.name in ("arcsin", "arccos", "arctanh", "logit"):
        x[abs(x) > 1] = 1 / x[abs(x) > 1]
    if (
        definition.name.startswith(("log", "xlog", "rsqrt", "pow", "arccosh"))
        and definition.may_return_nan
    ):
        x[:] = abs(x) + (definition.name == "arccosh")
    poles = (x == 0) | (abs(x) == 1) if definition.may_return_nan else np.zeros(x.shape, bool)
    return [operand[~poles] for operand in operands]


def get_mpmath_reference(name):
    """Return op `name` as a function of mpmath scalars."""
    return lambda *numbers: mp.mpf(
        MPMATH_REFERENCES[name](*(np.array([x], object) for x in numbers))[0]
    )
