"""./dev bench [GROUP or ROW]...: measures poold beside its peers, and prints a Markdown table."""

import argparse
from typing import Callable

from . import (calls, commands, console, decisions, failover, fleet, flood, footprint, million, nodes, pool, python,
               screens, sizing)
from .table import Table

GROUPS: dict[str, Callable[[Table], None]] = {
    "pool": pool.run, "calls": calls.run, "commands": commands.run, "workers": commands.warm_workers,
    "poolctl": commands.poolctl, "idle": footprint.idle, "threads": footprint.threads,
    "queued": million.queued, "history": million.history, "flood": flood.run, "decisions": decisions.run,
    "nodes": nodes.run, "fleet": fleet.run, "failover": failover.run, "sizing": sizing.run, "python": python.run,
    "console": console.run, "screens": screens.run,
}
ALIASES = {"scale": ["idle", "threads", "queued", "history"]}


def rows_of(group: str) -> list[str]:
    table = Table(selected=set())
    GROUPS[group](table)
    return table.offered


def rows_matching(term: str) -> list[str]:
    if term in GROUPS or term in ALIASES:
        return [row for group in ALIASES.get(term, [term]) for row in rows_of(group)]
    return [row for group in GROUPS for row in rows_of(group) if plain(term) in plain(row)]


def plain(text: str) -> str:
    return text.replace("`", "").lower()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("terms", nargs="*", metavar="GROUP|ROW",
                        help=f"{', '.join([*GROUPS, *ALIASES])}, or any part of a row's name (default: all)")
    parser.add_argument("-n", "--runs", type=int, help="runs of each row (default: 5, or 3 of the long ones)")
    parser.add_argument("--scale", type=float, default=1, help="do this fraction of the work, and judge no target")
    parser.add_argument("--list", action="store_true", help="name the rows, and measure nothing")
    options = parser.parse_intermixed_args()
    if options.runs is not None and options.runs < 1:
        parser.error("--runs must be at least 1")
    if not 0 < options.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    selected: set[str] = set()
    for term in options.terms or GROUPS:
        if not (rows := rows_matching(term)):
            parser.error(f"no group or row matches {term!r}; --list names them")
        selected.update(rows)

    if options.list:
        print(*(f"{group:9} {plain(row)}" for group in GROUPS for row in rows_of(group) if row in selected), sep="\n")
        return
    table = Table(selected, options.runs, options.scale)
    table.print_header()
    for run in GROUPS.values():
        run(table)


main()
