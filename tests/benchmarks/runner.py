"""Runs `python -m benchmarks` in a subprocess, at minimal effort."""

import json

from tests.support.processes import run_python

OPTIONAL_MODULES = ["scipy", "ml_dtypes", "mpmath", "torch", "onnx", "onnxruntime", "cv2",
                    "numexpr", "numba", "jax", "dask", "pandas", "matplotlib", "tqdm", "skimage",
                    "pvlib", "sklearn", "xarray", "bottleneck"]  # fmt: skip


def run_benchmarks(arguments, blocked_modules=OPTIONAL_MODULES, setup_code=""):
    """Return the completed process, in which importing any of `blocked_modules` fails.

    Its stdout is the JSON document, and its stderr is the printed report.
    """
    return run_python(f"""
import runpy, sys
sys.modules.update(dict.fromkeys({blocked_modules}))
sys.argv[1:] = {[*map(str, arguments), "--effort", "0.01", "--json"]}
{setup_code}
runpy.run_module("benchmarks", run_name="__main__")
""")


def collect_results(*arguments, blocked_modules=OPTIONAL_MODULES, setup_code=""):
    """Assert that the run succeeds, and return the records of all tables and the JSON document."""
    process = run_benchmarks(arguments, blocked_modules, setup_code)
    assert process.returncode == 0, process.stderr
    document = json.loads(process.stdout)
    return [record for table in document["tables"].values() for record in table], document
