"""The benchmark suites cover every op and program, and run without the optional libraries."""

import cwise as cw
import pytest
from cwise._ops.table import OP_DEFINITIONS

from benchmarks.workloads.programs.registry import PROGRAMS
from tests.benchmarks.runner import collect_results

pytestmark = pytest.mark.integration


def test_every_op_has_a_benchmark_case():
    records, document = collect_results("--size", 64, blocked_modules=[])
    assert {record["case"].partition("(")[0] for record in records} == {
        op.name for op in OP_DEFINITIONS
    }
    assert all(record["speedup"] == record["numpy_s"] / record["cwise_s"] for record in records)
    assert document["machine"]["isa"] == cw.info()["isa"]


def test_every_program_runs_and_matches_its_eager_result():
    records, document = collect_results("--programs", "--size", 1000, blocked_modules=[])
    skipped_names = {*" ".join(document["skipped"]).replace(",", " ").split()}
    assert {r["case"] for r in records if "category" in r} == {*PROGRAMS} - skipped_names


@pytest.mark.parametrize(
    ("arguments", "table_count"),
    [
        ("--threads --size 1000", 3),
        ("--memory --size 1000", 1),
        ("--formulas --dtype float32", 1),
        ("--fusion --size 1000 --op adam", 2),
        ("--loops --size 1000", 1),
        ("--overhead --size 100 --dtype float64", 3),
        ("--programs heat long_loop skimage", 3),
        ("--quantized --size 1000", 1),
        ("--scripts --programs heat --size 1000", 5),
        ("--reductions --size 1000 --op sum softmax", 2),
        ("--peers peers bandwidth layouts sweep entries startup --op exp add --size 64 100", 6),
    ],
)
def test_suite_runs_with_only_numpy_installed(arguments, table_count):
    _, document = collect_results(*arguments.split())
    assert [bool(records) for records in document["tables"].values()] == [True] * table_count
    assert document["targets"]


def test_skipped_op_cases_name_the_missing_library():
    records, document = collect_results(
        "--op", "erf", "relu", "--dtype", "bfloat16", "float32", "--size", 9
    )
    assert [(record["case"], record["dtype"]) for record in records] == [("relu", "float32")]
    assert all(name in " ".join(document["skipped"]) for name in ("scipy", "ml_dtypes"))


@pytest.mark.parametrize(
    ("arguments", "blocked_modules", "reason"),
    [([], ["skimage"], "not installed"), (["--without", "skimage"], [], "disabled")],
)
def test_skipped_programs_are_listed_by_name(arguments, blocked_modules, reason):
    records, document = collect_results(
        "--programs", "heat", "skimage", "--size", 64, *arguments, blocked_modules=blocked_modules
    )
    assert {record["case"] for record in records} == {"heat"}
    names = ", ".join(name for name in PROGRAMS if name.startswith("skimage."))
    assert document["skipped"] == [f"programs that need skimage, which is {reason}: {names}"]


@pytest.mark.parametrize(
    ("arguments", "module_name"),
    [
        ("--fusion --op adam --dtype float32 --size 2**14", "numexpr"),
        ("--quantized --op relu --size 64", "onnxruntime"),
        ("--reductions --op sum --size 64", "onnxruntime"),
        ("--peers peers --op exp --dtype float32 --size 64", "onnxruntime"),
    ],
)
def test_missing_baseline_library_is_reported(arguments, module_name):
    records, document = collect_results(*arguments.split())
    assert records
    assert f"measurements that need {module_name}, which is not installed" in document["skipped"]
