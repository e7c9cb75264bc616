"""Implements `python -m cwise`."""

import sys
from typing import NamedTuple, NoReturn

from cwise._api.diagnostics import DEFAULT_LINE_COUNT, info
from cwise._runner.main_module import hide_runner_from_excepthook, load_module, load_script
from cwise._runner.profile_option import parse_profile_option, run_with_profile

USAGE = "usage: python -m cwise [--profile[=COUNT]] [script.py | -m module] [argument ...]"
HELP = f"""{USAGE}

Run a program with fusion on. Without a program, print the diagnostics of cwise.info().

options:
  -m module          run a module, as python -m does
  --profile[=COUNT]  print the COUNT slowest source lines to stderr (default: {DEFAULT_LINE_COUNT})
  -h, --help         print this help"""


class Options(NamedTuple):
    target: str  # a path or a module name
    is_module: bool
    arguments: list[str]
    profile_line_count: int | None  # None without --profile


def exit_with_usage(message: str) -> NoReturn:
    print(f"{USAGE}\npython -m cwise: error: {message}", file=sys.stderr)
    sys.exit(2)


def parse_options(arguments: list[str]) -> Options:
    """Parse the options that precede the program. `argparse` cannot stop after `-m module`."""
    line_count, is_module, remaining = None, False, list(arguments)
    while remaining and remaining[0].startswith("-") and not is_module:
        option = remaining.pop(0)
        if option == "--":
            break
        if option in ("-h", "--help"):
            print(HELP)
            sys.exit(0)
        if option.startswith("-m"):
            is_module = True
            remaining[:0] = filter(None, [option.removeprefix("-m")])
        else:
            line_count = parse_profile_option(option)
    if not remaining:
        raise ValueError("expected a module name" if is_module else "expected a script or -m")
    return Options(remaining[0], is_module, remaining[1:], line_count)


def print_info() -> None:
    for key, value in info().items():
        print(f"{key}: {', '.join(value) if isinstance(value, list) else value}")


def main() -> None:
    if len(sys.argv) == 1:
        return print_info()
    try:
        options = parse_options(sys.argv[1:])
    except ValueError as error:
        exit_with_usage(str(error))
    try:
        load_program = load_module if options.is_module else load_script
        program = load_program(options.target, options.arguments)
        run_with_profile(program.run, options.profile_line_count, sys.stderr)
    except SystemExit:
        raise
    except BaseException:
        hide_runner_from_excepthook()
        raise
