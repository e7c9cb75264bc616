"""Every traced NumPy function matches eager execution for each way to pass its arguments."""

import inspect
import itertools
from contextlib import suppress

import cwise as cw
import numpy as np
import pytest
from cwise._fuse.rules.function_table import build_function_rules, build_method_rules

from tests.support.fusion import import_source
from tests.support.outcomes import copy_arguments, count_fused_passes, each_size, observe_call

SIDE_LENGTH = 6
MAX_ARGUMENT_COUNT = 4
TOLERANCE = 1e-12  # relative and absolute: fusion may change rounding
# Source text of an argument, by parameter name. `x` and `y` are arrays that lazy values also read.
ARGUMENTS = {
    "out": "x", "where": "y > 0", "axis": "0", "dtype": "np.float64", "copy": "False",
    "keepdims": "True", "overwrite_input": "True", "ddof": "1", "correction": "1", "initial": "1",
    "shape": "(6, 6)", "order": "'F'", "decimals": "1", "shift": "1", "n": "1", "k": "1",
    "axes": "(1, 0)", "axis1": "0", "axis2": "1", "source": "0", "destination": "1", "N": "6",
    "M": "6", "reps": "2", "repeats": "2", "pad_width": "1", "indices": "np.zeros((6, 6), int)",
    "indices_or_sections": "2", "arrays": "[x, y * 2]", "tup": "[x, y * 2]", "num": "6",
    "condlist": "[y > 0]", "choicelist": "[y * 2]", "default": "1.0", "nan": "2.0", "ord": "None",
    "posinf": "3.0", "neginf": "-3.0", "rtol": "0.5", "atol": "0.5", "equal_nan": "True",
    "subok": "True", "casting": "'same_kind'", "offset": "1", "ndmin": "1", "condition": "y > 0",
}  # fmt: skip


def get_parameters(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [x for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]


def list_argument_sets(parameters):
    """Yield the required parameters alone, with each optional one, and with the first few."""
    required = [x for x in parameters if x.default is x.empty]
    optional = [x for x in parameters if x not in required]
    yield required
    for parameter in optional:
        if parameter.name == "where" and "out" in [x.name for x in optional]:
            yield [*required, *[x for x in optional if x.name in ("out", "where")]]
        elif parameter.name in ARGUMENTS or parameter.kind is not parameter.KEYWORD_ONLY:
            yield [*required, parameter]
    for count in range(len(required) + 2, min(len(parameters), MAX_ARGUMENT_COUNT) + 1):
        yield parameters[:count]


def list_calls(parameters):
    """Yield argument lists with every split into positional and keyword, in every keyword order."""
    for passed in list_argument_sets(parameters):
        for arrays in (["x", "y * 2"], ["x * 1", "y"]):
            texts = {x: ARGUMENTS.get(x.name, arrays[i > 0]) for i, x in enumerate(passed)}
            for count in range(len(passed) + 1):
                if passed[:count] != parameters[:count] or len(passed) - count > MAX_ARGUMENT_COUNT:
                    continue
                if any(x.kind is x.POSITIONAL_ONLY for x in passed[count:]):
                    continue
                for keywords in itertools.permutations(passed[count:]):
                    named = [f"{x.name}={texts[x]}" for x in keywords]
                    yield ", ".join([*(texts[x] for x in passed[:count]), *named])


def get_name(function):
    return f"{getattr(function, '__module__', None)}.{function.__name__}"


def assert_close_results(function, operands, label):
    actual, expected = (f(*copy_arguments(operands)) for f in (cw.fuse(function), function))
    for pair in zip(actual, expected, strict=True):
        np.testing.assert_allclose(*pair, TOLERANCE, TOLERANCE, err_msg=label, strict=True)
        assert np.asarray(pair[0]).strides == np.asarray(pair[1]).strides, label


def assert_close_writes(function, operands, label):
    actual, expected = copy_arguments(operands), copy_arguments(operands)
    with suppress(Exception):
        cw.fuse(function)(*actual)
    with suppress(Exception):
        function(*expected)
    np.testing.assert_allclose(actual, expected, TOLERANCE, TOLERANCE, err_msg=label)


@np.errstate(all="ignore")
def assert_same_up_to_rounding(function, operands, call):
    """Compare a fused with an eager call exactly, and where values differ, within `TOLERANCE`."""
    expected, actual = (observe_call(f, operands) for f in (function, cw.fuse(function)))
    assert actual["warnings"] == expected["warnings"], call
    if expected["result"][0] is not tuple:  # the eager call raised
        assert actual["result"] == expected["result"], call
    elif actual["result"] != expected["result"]:
        assert_close_results(function, operands, call)
    if "out=" in call or actual["arguments"] != expected["arguments"]:
        assert_close_writes(function, operands, call)


def compile_callers(callee, calls, function, directory):
    """Return a function `(x, y)` for each argument list, which calls `callee` after a lazy op."""
    source = "import numpy as np\n" + "".join(
        f"def f_{i}(x, y):\n before = x + y\n result = {callee}({call})\n return before, result\n"
        for i, call in enumerate(calls)
    )
    module = import_source(directory, source)
    module.function = function
    return [getattr(module, f"f_{i}") for i in range(len(calls))]


def assert_same_in_every_form(callee, parameters, function, directory, rng):
    """Test the expression `callee`, in which the name `function` is bound to that argument."""
    calls = sorted(set(list_calls(parameters)))
    callers = compile_callers(callee, calls, function, directory)
    x, y = rng.integers(-4, 5, (2, SIDE_LENGTH, SIDE_LENGTH)) * 1.0
    x[0, 0] = np.nan
    for call, caller in zip(calls, callers, strict=True):
        assert_same_up_to_rounding(caller, (x, y), call)
    assert any(count_fused_passes(caller, x, y) for caller in callers)


UNINITIALIZED = (np.empty, np.empty_like)
FUNCTIONS = [x for x in build_function_rules() if get_parameters(x) and x not in UNINITIALIZED]


@pytest.mark.parametrize("function", FUNCTIONS, ids=get_name)
def test_function_arguments_in_every_form(function, tmp_path, rng, defer_all_ops):
    assert_same_in_every_form("function", get_parameters(function), function, tmp_path, rng)


@pytest.mark.parametrize("name", build_method_rules())
@pytest.mark.parametrize("owner", ["x", "(x * 1)"])
def test_method_arguments_in_every_form(name, owner, tmp_path, rng, defer_all_ops):
    parameters = get_parameters(getattr(np.ones(1), name))
    assert_same_in_every_form(f"{owner}.{name}", parameters, None, tmp_path, rng)


@each_size
def test_in_place_call_by_keyword_comes_after_earlier_reads(size):
    @cw.fuse
    def replace_nans(a):
        mask = np.isnan(a)
        np.nan_to_num(x=a, copy=False)
        return mask

    assert replace_nans(np.full(size, np.nan)).all()
