"""Which rows to measure, their interleaved runs, and how they are reported."""

import math
import statistics
from dataclasses import dataclass
from typing import Callable, Sequence

Measure = Callable[[], float]
Unit = Callable[[float], str]

FEWEST_SAMPLES = 500  # For a 99th percentile to be judged.


def rate(value: float) -> str:
    scale, prefix = (1e6, "M") if value >= 999.5e3 else (1e3, "k") if value >= 999.5 else (1, "")
    return f"{value / scale:.3g}{prefix}/s"


def duration(value: float) -> str:
    scale, name = (1, "s") if value >= 0.9995 else (1e-3, "ms") if value >= 999.5e-6 else (1e-6, "µs")
    return f"{value / scale:.3g} {name}"


def size(value: float) -> str:
    return f"{value / 1e6:.0f} MB"


def number(value: float) -> str:
    return f"{value:.0f}"


def ratio(value: float) -> str:
    return f"{value:.3g}×"


@dataclass
class Peer:
    name: str
    measure: Measure
    target: float | None = None  # For poold's figure over the peer's: the least rate, or the most time.


class Row:
    def __init__(self, name: str, measure: Measure, *peers: Peer) -> None:
        self.name = name
        self.measure = measure
        self.peers = peers


def summary(values: Sequence[float], unit: Unit) -> str:
    median = statistics.median(values)
    spread = f" ±{(max(values) - min(values)) / 2 / median:.0%}" if len(values) > 1 and median else ""
    return unit(median) + spread


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


class Table:
    """A group asks `wants` about each of its rows before it starts any program. So a table with
    nothing selected learns their names."""

    def __init__(self, selected: set[str], runs: int | None = None, scale: float = 1) -> None:
        self.offered: list[str] = []
        self.runs = runs or 5
        self.long_runs = runs or 3
        self.scale = scale
        self._selected = selected

    def wants(self, *rows: str) -> bool:
        """Whether any of them is selected."""
        self.offered += [row for row in rows if row not in self.offered]
        return not self._selected.isdisjoint(rows)

    def scaled(self, count: int, step: int = 100) -> int:
        """In whole steps, as clients send 100 items at a time."""
        return max(1, round(count * self.scale / step)) * step

    def print_header(self) -> None:
        if self.scale != 1:
            print(f"The work is {self.scale:g} of what the rows say.\n")
        print_row("Work", "poold", "Beside", "Its figure", "Ratio", "Target")
        print_row(*["---"] * 6)

    def compare(self, unit: Unit, *rows: Row) -> None:
        """Takes turns among the rows and their peers. A measure that rows share runs once a turn."""
        wanted = [row for row in rows if self.wants(row.name)]
        figures: dict[Measure, list[float]] = {
            measure: [] for row in wanted for measure in (row.measure, *(peer.measure for peer in row.peers))}
        for _ in range(self.runs):
            for measure, values in figures.items():
                values.append(measure())
        for row in wanted:
            for peer in row.peers:
                self._print_beside(row.name if peer is row.peers[0] else "", figures[row.measure], peer.name,
                                   figures[peer.measure], unit, peer.target)

    def report(self, row: str, values: Sequence[float], unit: Unit, target: float | None = None) -> None:
        if self.wants(row):
            print_row(row, summary(values, unit), "", "", "", self._verdict(statistics.median(values), target, unit, unit))

    def report_beside(self, row: str, ours: Sequence[float], peer: str, theirs: Sequence[float], unit: Unit,
                      target: float | None = None) -> None:
        if self.wants(row):
            self._print_beside(row, ours, peer, theirs, unit, target)

    def report_p99(self, row: str, seconds: Sequence[float], target: float) -> None:
        if not self.wants(row):
            return
        if not seconds:
            return self.report_unmeasured(row, "it was over before the first sample")
        p99 = sorted(seconds)[math.ceil(0.99 * len(seconds)) - 1]
        verdict = self._verdict(p99, target, duration, duration) if len(seconds) >= FEWEST_SAMPLES else "too few samples"
        print_row(row, f"{duration(p99)} of {len(seconds):,}", "the slowest", duration(max(seconds)), "", verdict)

    def report_unmeasured(self, row: str, why: str) -> None:
        if self.wants(row):
            print_row(row, f"not measured: {why}", "", "", "", "")

    def _print_beside(self, row: str, ours: Sequence[float], peer: str, theirs: Sequence[float], unit: Unit,
                      target: float | None) -> None:
        quotient = statistics.median(ours) / statistics.median(theirs)
        print_row(row, summary(ours, unit) if row else "", peer, summary(theirs, unit), ratio(quotient),
                  self._verdict(quotient, target, unit, ratio))

    def _verdict(self, figure: float, target: float | None, unit: Unit, shown: Unit) -> str:
        if target is None or self.scale != 1:
            return ""
        is_met = figure >= target if unit is rate else figure <= target
        return f"{'≥' if unit is rate else '≤'} {shown(target)}, {'met' if is_met else '**missed**'}"
