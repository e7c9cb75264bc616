"""The arguments and the printed output of `python -m benchmarks`."""

import json
from statistics import geometric_mean

import numpy as np
import pytest

from tests.benchmarks.runner import collect_results, run_benchmarks

pytestmark = pytest.mark.integration


def test_default_output_has_at_most_24_lines_and_rows_flag_prints_every_case():
    arguments = ["--size", 64, "--dtype", "float32", "float64"]
    default_process = run_benchmarks(arguments)
    rows_process = run_benchmarks([*arguments, "--rows"])
    (records,) = json.loads(default_process.stdout)["tables"].values()
    lines = default_process.stderr.splitlines()
    assert len(lines) <= 24 < len(records) < len(rows_process.stderr.splitlines())
    expected_means = [
        geometric_mean(r["speedup"] for r in records if r["dtype"].startswith(dtype))
        for dtype in ("float32", "float64", "")
    ]
    means_line = next(line for line in lines if line.startswith("at 64"))
    assert means_line.split()[2:5] == [f"{mean:.1f}x" for mean in expected_means]


@pytest.mark.parametrize("dtype", ["float32", ">f8", "uint8"])
def test_input_file_sets_dtype_and_size(dtype, tmp_path):
    values = np.arange(-30, 30).reshape(6, 10).T.astype(dtype)
    np.save(tmp_path / "input.npy", values)
    records, _ = collect_results("--input", tmp_path / "input.npy")
    assert {(r["dtype"], r["size"]) for r in records} == {(values.dtype.name, 60)}


@pytest.mark.parametrize(
    "arguments", ["--op nonsense", "--size 0", "--input missing.npy", "--programs nonsense"]
)
def test_error_message_names_the_invalid_argument(arguments):
    process = run_benchmarks(arguments.split())
    assert process.returncode == 2
    assert arguments.split()[1] in process.stderr.splitlines()[-1]
