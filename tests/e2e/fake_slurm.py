"""Stands in for sbatch, squeue and scancel: `fake_slurm.py FOLDER COMMAND ARG...`. Each job is a folder, and runs at
once on this machine. `./dev check-slurm` runs the same tests against the real commands."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

jobs, command, args = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
options = dict(arg.partition("=")[::2] for arg in args if arg.startswith("--"))


def sbatch():
    if "--partition" in options:
        sys.exit("sbatch: error: Batch job submission failed: Invalid partition name specified")
    job = jobs / str(len(list(jobs.iterdir())) + 1)
    job.mkdir()
    (job / "script").write_text(sys.stdin.read())
    facts = {"name": options["--job-name"], "minutes": options.get("--time"), "start": time.time()}
    if "--hold" not in options:
        with open(job / "script") as lock, open(options["--output"], "ab") as output:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Held for as long as the job's shell lives.
            facts["group"] = subprocess.Popen(
                ["sh", "-c", 'trap : TERM; sh "$0/script" </dev/null; echo $? >"$0/status"', job], stdin=lock,
                stdout=output, stderr=output, start_new_session=True,
                env={**os.environ, "SLURM_JOB_ID": job.name, "TMPDIR": str(job),
                     "SLURM_CPUS_ON_NODE": options.get("--cpus-per-task", "1")}).pid
    (job / "facts.new").write_text(json.dumps(facts))
    (job / "facts.new").rename(job / "facts")
    print(job.name)


def state_of(job, facts):
    is_cancelled = (job / "cancelled").exists()
    if "group" not in facts:
        return "CANCELLED" if is_cancelled else "PENDING"
    try:
        with open(job / "script") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return "COMPLETING" if is_cancelled else "RUNNING"
    return "CANCELLED" if is_cancelled else "COMPLETED" if (job / "status").read_text() == "0\n" else "FAILED"


def shown(seconds):
    return "%d:%02d" % divmod(seconds, 60) if 0 <= seconds <= 365 * 86400 else "INVALID"


def squeue():
    for file in jobs.glob("*/facts"):
        facts = json.loads(file.read_text())
        state, left, limit = state_of(file.parent, facts), "UNLIMITED", "UNLIMITED"
        if facts["minutes"]:
            seconds = 60 * int(facts["minutes"])
            left, limit = shown(facts["start"] + seconds - time.time()), shown(seconds)
        if "--states" in options or state in ("PENDING", "RUNNING", "COMPLETING"):
            fields = {"%i": file.parent.name, "%T": state, "%L": left, "%l": limit, "%j": facts["name"],
                      "%r": "JobHeldUser" if state == "PENDING" else "None"}
            print(*(fields[field] for field in options["--format"].split("|")), sep="|")


def scancel():
    for job in (jobs / arg for arg in args if arg.isdigit()):
        facts = json.loads((job / "facts").read_text())
        state = state_of(job, facts)
        if state in ("PENDING", "RUNNING"):
            (job / "cancelled").touch()
        if state == "RUNNING":
            with suppress(ProcessLookupError):
                os.killpg(facts["group"], signal.SIGTERM)


{"sbatch": sbatch, "squeue": squeue, "scancel": scancel}[command]()
