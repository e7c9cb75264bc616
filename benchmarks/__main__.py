"""Runs the benchmark suites selected on the command line."""

import json
import sys
from importlib import import_module

import numpy as np

from benchmarks.harness.options import parse_options
from benchmarks.harness.validation import WrongResultError
from benchmarks.reporting.machine import describe_machine
from benchmarks.reporting.report import Report


def main() -> None:
    options = parse_options()
    report = Report(use_stderr=options.json_path == "-", show_rows=options.show_rows)
    machine = describe_machine()
    report.print_line(", ".join(f"{key}: {value}" for key, value in machine.items()))
    np.seterr(all="ignore")
    try:
        for suite in options.suites:
            import_module(f"benchmarks.suites.{suite}").run_suite(options, report)
    except WrongResultError as error:
        sys.exit(f"wrong result: {error}")
    report.print_summary()
    if options.json_path:
        document = json.dumps({"machine": machine, **report.to_dict()}, indent=1, allow_nan=False)
        destination = sys.stdout.fileno() if options.json_path == "-" else options.json_path
        with open(destination, "w") as file:
            print(document, file=file)


if __name__ == "__main__":
    main()
