"""Formats the default suite's results, speedups of single ops over NumPy, in at most 24 lines."""

from collections.abc import Iterator
from statistics import geometric_mean

from benchmarks.reporting.records import Record, format_seconds, format_size

MAIN_OPS = ("add", "relu", "clip(x, 1, 6)", "exp", "log", "tanh", "sigmoid", "gelu", "floor_divide")
MAIN_DTYPES = ("float32", "float64", "float16", "int32", "uint8")
MAIN_SIZE = 2**20
# A per-dtype mean is omitted below this count, as when the largest size is subsampled.
MIN_CASE_COUNT = 10


def format_row(heading: str, *columns: str) -> str:
    return heading.ljust(14) + "".join(text.rjust(9) for text in columns)


def format_mean_speedup(records: list[Record], min_count: int = 1, **filters: object) -> str:
    """Format the geometric mean over the records whose columns equal `filters`."""
    speedups = [r["speedup"] for r in records if filters.items() <= r.items()]
    return f"{geometric_mean(speedups):.1f}x" if len(speedups) >= min_count else "-"


def format_main_ops(records: list[Record]) -> Iterator[str]:
    sizes, all_dtypes = ([*dict.fromkeys(r[key] for r in records)] for key in ("size", "dtype"))
    size = MAIN_SIZE if MAIN_SIZE in sizes else max(sizes)
    dtypes = [dtype for dtype in MAIN_DTYPES if dtype in all_dtypes] or all_dtypes[:1]
    yield f"\nSpeedup over NumPy at {format_size(size)} elements, and time per call in {dtypes[0]}"
    yield format_row("", *dtypes, "cwise", "NumPy")
    for label in MAIN_OPS:
        op_records = [r for r in records if (r["case"], r["size"]) == (label, size)]
        times = [
            format_seconds(r[key])
            for r in op_records
            if r["dtype"] == dtypes[0]
            for key in ("cwise_s", "numpy_s")
        ]
        if op_records:
            speedups = [format_mean_speedup(op_records, dtype=dtype) for dtype in dtypes]
            yield format_row(label, *speedups, *times)


def format_means_by_size(records: list[Record]) -> Iterator[str]:
    yield "\n" + format_row("Geometric mean", *MAIN_DTYPES[:2], "all", "worst", "cases")
    for size in dict.fromkeys(r["size"] for r in records):
        group = [r for r in records if r["size"] == size]
        means = [format_mean_speedup(group, MIN_CASE_COUNT, dtype=name) for name in MAIN_DTYPES[:2]]
        means.append(format_mean_speedup(group))
        worst = f"{min(r['speedup'] for r in group):.2f}x"
        yield format_row(f"at {format_size(size)}", *means, worst, str(len(group)))


def format_overview(records: list[Record]) -> str:
    return "\n".join([*format_main_ops(records), *format_means_by_size(records), ""])
