"""Defines the public gathers, scans, searches and scatters. Their parameters are NumPy's."""

from typing import NamedTuple

from cwise._ops.reduction_table import SUM_DTYPE


class IndexingDefinition(NamedTuple):
    """The definition of one public indexing op."""

    name: str
    doc: str
    result: str  # describes the result dtype in the docs


INDEXING_DEFINITIONS = [
    IndexingDefinition("take", "The elements or slices of `a` at `indices`.", "the dtype of `a`"),
    IndexingDefinition("cumsum", "The cumulative sum.", SUM_DTYPE),
    IndexingDefinition("cumprod", "The cumulative product.", SUM_DTYPE),
    IndexingDefinition(
        "searchsorted", "The insertion index of each element of `v` in the sorted `a`.", "int64"
    ),
    IndexingDefinition("digitize", "The index of the bin of each element of `x`.", "int64"),
    IndexingDefinition(
        "interp", "The piecewise linear function through `(xp, fp)`, evaluated at `x`.", "float64"
    ),
    IndexingDefinition(
        "bincount",
        "The number of occurrences of each value in `x`, or the sum of their `weights`.",
        "int64, or float64 with `weights`",
    ),
]
