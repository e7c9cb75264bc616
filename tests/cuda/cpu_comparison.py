"""Runs the same calls on the GPU and on the CPU, and compares the outcomes."""

from typing import Any, NamedTuple

import numpy as np
import pytest

from tests.support.samples import assert_same


class Case(NamedTuple):
    function: Any
    inputs: Any
    keywords: Any


def make_case(function, *inputs, **keywords):
    return Case(function, inputs, keywords)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def assert_matches_cpu(gpu, cases):
    """Assert that each case has the same result bits or error, and side effects, as on the CPU."""
    cases = list(cases)
    assert cases
    gpu.precompile(cases)
    for function, inputs, keywords in cases:
        host_values = [*inputs, *keywords.values()]
        device_values = gpu.to_device(*host_values)
        gpu_case = make_case(function, *device_values[: len(inputs)])
        gpu_case.keywords.update(zip(keywords, device_values[len(inputs) :], strict=True))
        note = f"{function!r} on {[getattr(x, 'dtype', x) for x in host_values]}"
        try:
            expected = function(*inputs, **keywords)
        except (TypeError, ValueError, ArithmeticError) as error:
            with pytest.raises(type(error)) as raised:
                function(*gpu_case.inputs, **gpu_case.keywords)
            assert str(raised.value) == str(error)
        else:
            results = function(*gpu_case.inputs, **gpu_case.keywords)
            for result, expected_array in zip(as_tuple(results), as_tuple(expected), strict=True):
                reported_inputs = [
                    x for x in inputs if np.shape(x) == expected_array.shape and not keywords
                ]
                assert_same(gpu.to_host(result), expected_array, reported_inputs, note)
                assert get_significant_strides(result) == get_significant_strides(expected_array), (
                    note
                )
            if "out" in keywords:
                pairs = zip(as_tuple(results), as_tuple(gpu_case.keywords["out"]), strict=True)
                assert all(result is out or out is None for result, out in pairs)
        for host_value, device_value in zip(host_values, device_values, strict=True):
            for host_array, device_array in zip(
                as_tuple(host_value), as_tuple(device_value), strict=True
            ):
                if isinstance(host_array, np.ndarray):
                    assert_same(gpu.to_host(device_array), host_array, note=note)


def get_significant_strides(array):
    """Return the strides that affect the layout: those of a nonempty array's axes longer than 1."""
    pairs = zip(array.shape, array.strides, strict=True)
    return [stride for length, stride in pairs if length > 1 and 0 not in array.shape]
