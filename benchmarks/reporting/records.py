"""Builds and formats records, the rows of a result table."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

# Maps column names to values. A column whose name ends in "_s" holds seconds.
Record = dict[str, Any]


def create_time_columns(times: Mapping[str, float], names: Sequence[str]) -> Record:
    """Return a `<name>_s` column for each of `names`, with None if `times` lacks the name."""
    return {f"{name}_s": times.get(name) for name in names}


def compute_speedup(times: Mapping[str, float], baselines: Sequence[str]) -> float | None:
    """Return the fastest baseline's time divided by `times["cwise"]`; None if none was timed."""
    return min((times[name] / times["cwise"] for name in baselines if name in times), default=None)


def format_size(size: int) -> str:
    is_large_power_of_two = size > 1024 and size.bit_count() == 1
    return f"2**{size.bit_length() - 1}" if is_large_power_of_two else str(size)


def format_seconds(seconds: float) -> str:
    for unit, scale in (("ns", 1e9), ("us", 1e6), ("ms", 1e3)):
        if abs(seconds) * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def format_value(column: str, value: Any) -> str:
    if value is None:
        return "-"
    if column == "size":
        return format_size(value)
    if column.endswith("_s"):
        return format_seconds(value)
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) < 1e4 else f"{value:.1e}"
    return str(value)


def format_label(record: Record) -> str:
    """Join the columns that identify the case of `record`."""
    columns = ("case", "layout", "data", "dtype", "size")
    return " ".join(format_value(column, record[column]) for column in columns if column in record)


def stringify_nonfinite(record: Record) -> Record:
    """Replace NaN and infinite values, which JSON cannot represent, with strings."""
    return {
        k: str(v) if isinstance(v, float) and not math.isfinite(v) else v for k, v in record.items()
    }
