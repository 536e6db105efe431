"""./dev picture: draws docs/console.png, of a daemon that has had an hour of real work under a quickened clock."""

import random
import subprocess
import tempfile
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from api import shell, task
from browser import Console
from chromium import start_chromium
from clock import Clock
from harness import ROOT, Daemon

CONFIG = """
kill_grace = "1s"
resources = {cpus = 32, mem = "128GiB", gpus = ["0", "1", "2", "3"]}
pools.default = {core = 4, max = 8, queue = 500}
pools.builds = {core = 2, max = 4, queue = 6}
pools.training = {workers = 4, queue = 40}
"""


def minutes_ago(minutes):
    return (datetime.utcnow() - timedelta(minutes=minutes)).isoformat()


def work_for_an_hour(daemon, clock):
    api, dice = daemon.api(), random.Random(1)
    load = 60
    for minute in range(58, -1, -1):
        clock.set(minutes_ago(minute))
        load = max(20, load + dice.randint(-18, 20))
        naps = [task.TaskSpec(call={"handler": "sleep", "payload": b"10ms"}, name="thumbnail")] * load
        failures = dice.choice([0, 0, 0, 1]) + (dice.randint(2, 5) if 18 < minute < 24 else 0)
        broken = [shell(f"echo 'no such bucket' >&2; exit {dice.choice([1, 1, 2])}", name="upload")] * failures
        builds = [shell("true", pool="builds", name="build")] * dice.randint(0, 3)
        api.submit_all([*naps, *broken, *builds], wait_for_result=True)


def keep_busy(daemon):
    for target in ("api", "web", "docs", "worker", "cli", "sdk", "site", "tools", "proxy", "agent", "lint", "deploy"):
        daemon.ctl("submit", "--pool", "builds", "--name", f"build {target}", "--cpus", 2, "--mem", "4GiB",
                   "--", "sleep", 600, status=None)
    daemon.ctl("batch", "--detach", "--request-id", "tuning", "--pool", "training", "--gpus", 1, "--cpus", 4, "--mem", "16GiB",
               "--over", "lr=0.1,0.01,0.001,0.0001", "--over", "size=32,64,128,256",
               "--shell", '[ $1 = 0.1 ] || sleep 600; echo "loss 0.$2"')


@contextmanager
def busy_daemon():
    with tempfile.TemporaryDirectory() as folder:
        clock = Clock(Path(folder), minutes_ago(60))
        daemon = Daemon(Path(folder), CONFIG, env=clock.env).start()
        try:
            work_for_an_hour(daemon, clock)
            keep_busy(daemon)
            yield daemon
        finally:
            daemon.close()


def main():
    picture = ROOT / "docs/console.png"
    with busy_daemon() as daemon, start_chromium("hide-scrollbars") as driver:
        console = Console(driver)
        console.resize(1200, 712)
        console.open(daemon)
        console.sees("2 rejected")
        driver.save_screenshot(str(picture))
    subprocess.run(["optipng", "-quiet", picture], check=True)


if __name__ == "__main__":
    main()
