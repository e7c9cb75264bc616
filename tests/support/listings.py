"""The intermediate representation that `explain` prints, for tests of the compiler's passes."""

from contextlib import redirect_stdout
from io import StringIO
from textwrap import dedent

import cwise as cw


def get_listing(function, *args, **keywords):
    """Return the passes in the report for the fused `function`, without source lines."""
    with redirect_stdout(StringIO()) as output:
        cw.fuse(function).explain(*args, **keywords)
    prefixes = ("pass ", "  v", "  store ")
    return "\n".join(line for line in output.getvalue().splitlines() if line.startswith(prefixes))


def assert_listing(listing, expected):
    assert listing == dedent(expected).strip()
