"""Draws the --chart figure: op throughput and mean speedup over the fastest baseline library."""

from importlib import import_module
from statistics import geometric_mean
from typing import Any

import numpy as np

from benchmarks.reporting.machine import describe_machine
from benchmarks.reporting.records import Record, format_size

COLORS = {"cwise": "#0b6bcb", "fastest baseline": "#e69f00", "NumPy": "#9aa0a6"}
PLOTTED_CASES = ("relu", "add", "exp", "log", "tanh", "erf", "sigmoid", "softplus", "silu", "gelu",
                 "pow(x, 3)", "floor_divide", "astype(x, float16)")  # fmt: skip


def draw_bars(
    axes: Any, labels: list[str], series: dict[str, list[float]], value_format: str
) -> None:
    """Draw a group of horizontal bars for each label, with one bar per entry of `series`."""
    height = 0.8 / len(series)
    for i, (name, values) in enumerate(series.items()):
        positions = np.arange(len(labels)) + (i + 0.5) * height - 0.4
        bars = axes.barh(positions, values, height, color=COLORS[name], label=name)
        axes.bar_label(bars, fmt=value_format, padding=2, fontsize=7)
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)


def draw_throughput(axes: Any, records: list[Record]) -> None:
    """Plot the ops at one dtype and size, preferring float32 and 2**20 elements."""
    dtype, size = max(
        ((r["dtype"], r["size"]) for r in records), key=lambda k: (k[0] == "float32", k[1] == 2**20)
    )
    group = [r for r in records if (r["dtype"], r["size"]) == (dtype, size)]
    group = [r for r in group if r["case"] in PLOTTED_CASES] or group[: len(PLOTTED_CASES)]
    series = {
        "cwise": [size / r["cwise_s"] / 1e9 for r in group],
        "fastest baseline": [size / (r["cwise_s"] * r["speedup"]) / 1e9 for r in group],
        "NumPy": [size / r["numpy_s"] / 1e9 for r in group],
    }
    draw_bars(axes, [r["case"] for r in group], series, "%.3g")
    axes.set(title=f"{format_size(size)} {dtype} elements", xlabel="billion elements per second")
    axes.figure.legend(loc="outside lower left", ncols=3, frameon=False)


def draw_mean_speedups(axes: Any, records: list[Record]) -> None:
    speedups_by_size: dict[int, list[float]] = {}
    for record in records:
        speedups_by_size.setdefault(record["size"], []).append(record["speedup"])
    labels = [
        f"{format_size(size)}\n{len(speedups)} cases" for size, speedups in speedups_by_size.items()
    ]
    draw_bars(axes, labels, {"cwise": [*map(geometric_mean, speedups_by_size.values())]}, "%.1fx")
    axes.axvline(1, color=COLORS["fastest baseline"])
    axes.set(title="Speedup over the fastest baseline", xlabel="geometric mean")


def save_chart(records: list[Record], path: str) -> None:
    figure = import_module("matplotlib.figure").Figure((10, 5.5), layout="constrained")
    left_axes, right_axes = figure.subplots(1, 2, width_ratios=[3, 2])
    draw_throughput(left_axes, records)
    draw_mean_speedups(right_axes, records)
    figure.suptitle("{cpu}, {isa}, {threads} threads".format(**describe_machine()))
    figure.savefig(path)
