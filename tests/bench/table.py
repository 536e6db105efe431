"""Interleaved runs, and the rows that report them."""

import statistics
from dataclasses import dataclass
from typing import Callable, Sequence

RUNS = 5
Measure = Callable[[], float]
Unit = Callable[[float], str]


def rate(value: float) -> str:
    scale, prefix = (1e6, "M") if value >= 999.5e3 else (1e3, "k") if value >= 999.5 else (1, "")
    return f"{value / scale:.3g}{prefix}/s"


def duration(value: float) -> str:
    scale, name = (1, "s") if value >= 0.9995 else (1e-3, "ms") if value >= 999.5e-6 else (1e-6, "µs")
    return f"{value / scale:.3g} {name}"


def size(value: float) -> str:
    return f"{value / 1e6:.0f} MB"


@dataclass
class Peer:
    name: str
    measure: Measure
    target: float | None = None  # For poold's figure over the peer's: the least rate, or the most time.


def summary(values: Sequence[float], unit: Unit) -> str:
    median = statistics.median(values)
    spread = f" ±{(max(values) - min(values)) / 2 / median:.0%}" if len(values) > 1 and median else ""
    return unit(median) + spread


def verdict(figure: float, target: float | None, unit: Unit, shown: Unit) -> str:
    if target is None:
        return ""
    is_met = figure >= target if unit is rate else figure <= target
    return f"{'≥' if unit is rate else '≤'} {shown(target)}, {'met' if is_met else '**missed**'}"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def report(work: str, values: Sequence[float], unit: Unit, target: float | None = None) -> None:
    print_row(work, summary(values, unit), "", "", "", verdict(statistics.median(values), target, unit, unit))


def report_beside(work: str, ours: Sequence[float], peer: str, theirs: Sequence[float], unit: Unit,
                  target: float | None) -> None:
    ratio = statistics.median(ours) / statistics.median(theirs)
    print_row(work, summary(ours, unit) if work else "", peer, summary(theirs, unit), f"{ratio:.3g}×",
              verdict(ratio, target, unit, "{:g}×".format))


def compare(work: str, unit: Unit, poold: Measure, *peers: Peer) -> None:
    ours, *others = zip(*([poold(), *(peer.measure() for peer in peers)] for _ in range(RUNS)))
    for peer, theirs in zip(peers, others):
        report_beside(work if peer is peers[0] else "", ours, peer.name, theirs, unit, peer.target)
