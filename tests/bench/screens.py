"""How long each of the console's screens takes to be ready, in Chromium, with a million tasks."""

from typing import Any

from tests.e2e.chromium import IS_READY, start_chromium

from .console import caller
from .million import MILLION, roomy_daemon
from .programs import Poold, wait_until
from .table import Table, duration

TARGET = 0.5

# Run before the page's own script. It notes when the screen is drawn and no part of it waits for an answer.
STOPWATCH = """
new MutationObserver(() => {
  if (window.readyAt === undefined && (() => { %s })()) window.readyAt = performance.now();
}).observe(document, { subtree: true, childList: true, attributes: true });
"""

SCREENS = {
    "the overview": "", "a pool": "pools/default", "tasks": "tasks", "failed tasks": "tasks?state=failed",
    "failures by reason": "tasks?view=failures", "a task": "tasks/1", "a batch": "batches/million", "submitting": "submit",
    "nodes": "nodes", "schedules": "schedules", "tokens": "tokens",
}


def seconds_until_ready(driver: Any, url: str) -> float:
    """From the start of a fresh load of the page."""
    driver.get("about:blank")
    driver.get(url)
    wait_until(lambda: bool(driver.execute_script("return window.readyAt")), interval=0.2)
    assert not driver.execute_script("return document.querySelector('[role=alert]')"), url
    return float(driver.execute_script("return window.readyAt")) / 1000


def time_screens(daemon: Poold, rows: dict[str, str], table: Table) -> None:
    with start_chromium() as driver:
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": STOPWATCH % IS_READY})
        link = daemon.ctl("console", "--print").strip()
        seconds_until_ready(driver, link)
        for row, route in rows.items():
            url = f"{link.partition('#')[0]}#/{route}"
            table.report(row, [seconds_until_ready(driver, url) for _ in range(table.runs)], duration, TARGET)


def run(table: Table) -> None:
    for kind in ("ended", "queued"):
        rows = {row: route for screen, route in SCREENS.items() if table.wants(row := f"the screen of {screen}, 1M {kind}")}
        if rows:
            with roomy_daemon() as daemon:
                caller(daemon, kind, table.scaled(MILLION, step=500))
                time_screens(daemon, rows, table)
