"""Prints results as they are measured, and collects them for the summary and the JSON output."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any

from benchmarks.harness.timing import contended_names
from benchmarks.reporting.records import Record, format_label, format_value, stringify_nonfinite


def add_progress_bar[T](items: Iterable[T], title: str, count: int) -> Iterable[T]:
    try:
        from tqdm import tqdm
    except ImportError:
        print(f"{title}: {count} cases; install tqdm for a progress bar", file=sys.stderr)
        return items
    bar: Iterable[T] = tqdm(items, title, count, leave=False, disable=None, unit="case")
    return bar


@dataclass
class Report:
    """The results of one benchmark run.

    A target is a performance threshold for a column of a table. Each entry of `targets` has the
    measured value ("reached"), the threshold ("at_least" or "at_most"), whether the threshold
    is "met", and the cases that fail it ("misses").
    """

    use_stderr: bool = False
    show_rows: bool = True
    tables: dict[str, list[Record]] = field(default_factory=dict)
    targets: list[Record] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def print_line(self, line: str) -> None:
        print(line, file=sys.stderr if self.use_stderr else sys.stdout, flush=True)

    def add_table(
        self, title: str, records: Iterable[Record | None], case_count: int = 0
    ) -> list[Record]:
        """Consume `records`, printing each as it is produced, and return the stored table.

        A None in `records` is a skipped case. `case_count` is the total for progress output.
        """
        table = self.tables[title] = []
        if self.show_rows:
            self.print_line(f"\n{title}")
        else:
            records = add_progress_bar(records, title, case_count)
        for case_number, record in enumerate(records, 1):
            if record is None:
                continue
            names = " ".join(dict.fromkeys(contended_names))
            contended_names.clear()
            if not table:
                self.print_row("", {column: column.removesuffix("_s") for column in record})
            texts = {column: format_value(column, value) for column, value in record.items()}
            if names:
                texts["contended"] = f"(contended: {names})"
                record = record | {"contended": names}
            self.print_row(f"{case_number}/{case_count}" if case_count else str(case_number), texts)
            table.append(record)
        return table

    def print_row(self, progress: str, texts: Mapping[str, str]) -> None:
        if not self.show_rows:
            return
        padded_texts = [
            text.ljust(30) if column in ("case", "layout") else text.rjust(max(len(column), 10))
            for column, text in texts.items()
        ]
        self.print_line(" ".join([progress.rjust(9), *padded_texts]))

    def add_skipped(self, description: str) -> None:
        if description not in self.skipped:
            self.skipped.append(description)

    def add_mean_target(
        self, minimum: float | None, name: str, records: list[Record], column: str
    ) -> None:
        """Compare the geometric mean of `column` with `minimum`; None only reports the mean."""
        if values := [record[column] for record in records if record[column] is not None]:
            mean = geometric_mean(values)
            self.targets.append({
                "name": f"{name}: geometric mean of {len(values)}", "reached": mean,
                "at_least": minimum, "met": minimum and mean >= minimum, "misses": {},
            })  # fmt: skip

    def add_min_target(
        self, minimum: float | None, name: str, records: list[Record], column: str
    ) -> None:
        """Compare every value in `column` with `minimum`; None only reports the lowest value."""
        self.add_per_case_target("at_least", minimum, name, records, column)

    def add_mean_and_min_targets(
        self, min_mean: float, minimum: float | None, name: str, records: list[Record], column: str
    ) -> None:
        self.add_mean_target(min_mean, name, records, column)
        self.add_min_target(minimum, name, records, column)

    def add_max_target(self, maximum: float, name: str, records: list[Record], column: str) -> None:
        """Add the target that every value in `column` is at most `maximum`."""
        self.add_per_case_target("at_most", maximum, name, records, column)

    def add_per_case_target(
        self,
        comparison: str,
        threshold: float | None,
        name: str,
        records: list[Record],
        column: str,
    ) -> None:
        sign = 1 if comparison == "at_least" else -1
        worst_first = sorted(
            (r for r in records if r[column] is not None), key=lambda r: sign * r[column]
        )
        if worst_first:
            misses = {
                format_label(r): r[column]
                for r in worst_first
                if threshold is not None and sign * r[column] < sign * threshold
            }
            self.targets.append({
                "name": f"{name}: worst of {len(worst_first)}", "reached": worst_first[0][column],
                comparison: threshold, "met": None if threshold is None else not misses,
                "misses": misses,
            })  # fmt: skip

    def merge_report(self, other: "Report") -> None:
        self.tables |= other.tables
        self.targets += other.targets
        for description in other.skipped:
            self.add_skipped(description)

    def print_summary(self) -> None:
        for description in self.skipped:
            self.print_line(f"skipped: {description}")
        if count := sum("contended" in r for records in self.tables.values() for r in records):
            self.print_line(f"warning: CPU contention affected {count} cases, marked contended")
        if not any(self.tables.values()):
            self.print_line("\nNothing was measured.")
        elif self.show_rows:
            self.print_targets()
        else:
            outcomes = [target["met"] for target in self.targets if target["met"] is not None]
            self.print_line(
                f"{sum(outcomes)} of {len(outcomes)} targets met; "
                "--rows prints every target and case"
            )

    def print_targets(self) -> None:
        self.print_line("\nSummary")
        for target in self.targets:
            status = {None: "", True: "met", False: "MISSED"}[target["met"]]
            threshold = "".join(
                f" (target: {comparison.replace('_', ' ')} {target[comparison]:g})"
                for comparison in ("at_least", "at_most")
                if target.get(comparison)
            )
            self.print_line(f"{status:>7} {target['reached']:8.2f}  {target['name']}{threshold}")
            misses = [f"{value:6.2f} {label:<40}" for label, value in target["misses"].items()]
            for start in range(0, len(misses), 2):
                self.print_line(" " * 16 + "".join(misses[start : start + 2]).rstrip())

    def to_dict(self) -> dict[str, Any]:
        tables = {title: [*map(stringify_nonfinite, table)] for title, table in self.tables.items()}
        return {"tables": tables, "targets": self.targets, "skipped": self.skipped}
