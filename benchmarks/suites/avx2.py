"""Runs the `baseline_ops` suite in a subprocess, with every library restricted to AVX2."""

from dataclasses import replace
from functools import partial

import cwise as cw
import numpy as np

from benchmarks.harness.op_calls import select_op_cases
from benchmarks.harness.options import Options
from benchmarks.harness.processes import run_in_new_process
from benchmarks.reporting.report import Report
from benchmarks.suites.baseline_ops import measure_cases

AVX2_ENVIRONMENT = {
    "CWISE_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENCV_CPU_DISABLE": "AVX512F,AVX512-COMMON,AVX512-SKX,AVX512-CLX,AVX512-ICL",
    "OPENCV_IPP": "avx2",
}


def measure_ops(options: Options, use_stderr: bool) -> Report:
    report = Report(use_stderr)
    cases = select_op_cases(options, report, [2**20])
    with np.errstate(all="ignore"):
        records = measure_cases("Ops vs. all baselines, on AVX2", cases, options, report)
    report.add_mean_target(1.5, "speedup vs. the fastest baseline on AVX2", records, "speedup")
    return report


def run_suite(options: Options, report: Report) -> None:
    supported_isas, environment = cw.info()["supported_isas"], {}
    if "avx2" not in supported_isas:
        report.add_skipped("the avx2 suite, because this CPU does not support AVX2")
        return
    if "avx512" in supported_isas:
        report.add_skipped("ONNX Runtime in the avx2 suite, because it cannot disable AVX-512")
        options = replace(options, disabled_modules=[*options.disabled_modules, "onnxruntime"])
        features = np.show_config("dicts")["SIMD Extensions"]["found"]
        avx512_features = [name for name in features if name.startswith(("AVX512", "X86_V4"))]
        environment = AVX2_ENVIRONMENT | {"NPY_DISABLE_CPU_FEATURES": " ".join(avx512_features)}
    measure = partial(measure_ops, options, report.use_stderr)
    report.merge_report(run_in_new_process(measure, **environment))
