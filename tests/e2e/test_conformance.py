"""Replays the JDK's traces through a real daemon. POOLD_ALL_TRACES=1 replays all 400 instead of every tenth."""

import json
import os
import subprocess
import time

import grpc
import pytest

from api import error, pool_service, refusal, task, task_service
from harness import PATIENCE, ROOT, eventually

TRACES = (ROOT / "tests/pool/conformance/jdk17-traces.jsonl").read_text().splitlines()
SAMPLE = TRACES if os.environ.get("POOLD_ALL_TRACES") else TRACES[::10]
TRACES_PER_DAEMON = 10
KEEP_ALIVE = {"seconds": 86400}

# Runs in a folder of its own until its exit code comes through a FIFO. It notes SIGTERM and carries on.
PUPPET = """
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static void note(int signal) { close(creat(signal ? "interrupted" : "began", 0600)); }

int main(void) {
  char code = 0;
  const int fifo = open("exit-code", O_RDONLY | O_NONBLOCK);
  fcntl(fifo, F_SETFL, 0);
  sigaction(SIGTERM, &(struct sigaction){.sa_handler = note, .sa_flags = SA_RESTART}, 0);
  note(0);
  return read(fifo, &code, 1) == 1 ? code : 2;
}
"""


class Replay:
    """One trace, in a pool of its own."""

    def __init__(self, api, folder, trace, durable):
        self.api, self.folder, self.pool = api, folder, f"seed-{trace['seed']}"
        self.ids, self.numbers, self.fifos = {}, {}, {}
        queue = {"unbounded_queue": True} if trace["queue"] is None else {"queue": trace["queue"]}
        api.pools.CreatePool(pool_service.CreatePoolRequest(pool=self.pool, config={
            "core": trace["core"], "max": trace["max"], "policy": "POLICY_" + trace["policy"].upper(),
            "keep_alive": KEEP_ALIVE, "durable": durable, **queue}))

    def close(self):
        self.shutdown_now({})
        for fifo in self.fifos.values():
            os.close(fifo)

    def home_of(self, number):
        return self.folder / self.pool / str(number)

    def stats(self):
        return self.api.pools.GetStats(pool_service.GetStatsRequest(pool=self.pool)).pools[0]

    def tasks_in(self, state):
        request = task_service.ListTasksRequest(filter={"pool": self.pool, "states": [state]})
        return [self.numbers[found.id] for found in self.api.tasks.ListTasks(request).tasks]

    def observe(self):
        pool = self.stats()
        running = [n for n in self.tasks_in(task.TASK_STATE_RUNNING) if (self.home_of(n) / "began").exists()]
        state = pool.DESCRIPTOR.fields_by_name["state"].enum_type.values_by_number[pool.state].name
        return {"state": state.removeprefix("POOL_STATE_"), "pool_size": pool.stats.pool_size,
                "largest": pool.stats.largest_pool_size, "completed": pool.stats.completed_task_count,
                "task_count": pool.stats.task_count, "running": running,
                "queued": self.tasks_in(task.TASK_STATE_QUEUED),
                "interrupted": [n for n in running if (self.home_of(n) / "interrupted").exists()]}

    def settle(self, expected):
        """Returns what it last saw."""
        deadline = time.monotonic() + PATIENCE
        while (seen := self.observe()) != expected and time.monotonic() < deadline:
            time.sleep(0.001)
        return seen

    def update(self, **config):
        try:
            self.api.pools.UpdatePool(pool_service.UpdatePoolRequest(pool=self.pool, config=config))
        except grpc.RpcError as failure:
            assert failure.code() == grpc.StatusCode.INVALID_ARGUMENT
            return "invalid"
        return "ok"

    # The rest are the traces' steps. Each returns its result, if it has one.

    def submit(self, step):
        number, home = step["task"], self.home_of(step["task"])
        home.mkdir(parents=True)
        os.mkfifo(home / "exit-code")
        self.fifos[number] = os.open(home / "exit-code", os.O_RDWR)
        if step["result"] == "ran_on_caller":
            self.finish(step)
        spec = task.TaskSpec(pool=self.pool, command={"argv": [str(self.folder / "puppet")], "cwd": str(home)})
        try:
            made = self.api.submit(spec, timeout=PATIENCE)
        except grpc.RpcError as failure:
            reason = dict(failure.trailing_metadata())["poold-error-bin"]
            reason = error.Error.FromString(reason).reason
            assert reason in (error.ERROR_REASON_SATURATED, error.ERROR_REASON_SHUT_DOWN)
            # A pool that is shut down refuses under every policy, where the JDK's may drop silently.
            is_silent = reason == error.ERROR_REASON_SHUT_DOWN and step["result"] == "discarded"
            return "discarded" if is_silent else "rejected"
        self.ids[number], self.numbers[made.id] = made.id, number
        if made.worker.startswith("caller-"):
            assert made.state == task.TASK_STATE_SUCCEEDED
            return "ran_on_caller"
        return "discarded" if made.state == task.TASK_STATE_DISCARDED else "accepted"

    def finish(self, step):
        os.write(self.fifos[step["task"]], b"\0")

    def throw(self, step):
        os.write(self.fifos[step["task"]], b"\1")

    def remove(self, step):
        if step["task"] not in self.ids or step["task"] in self.tasks_in(task.TASK_STATE_RUNNING):
            return False
        request = task_service.CancelTasksRequest(ids=[self.ids[step["task"]]])
        return bool(self.api.tasks.CancelTasks(request).cancelled_task_ids)

    def set_core(self, step):
        return self.update(core=step["value"])

    def set_max(self, step):
        return self.update(max=step["value"])

    def set_policy(self, step):
        assert self.update(policy="POLICY_" + step["value"].upper()) == "ok"

    def allow_core_timeout(self, step):
        assert self.update(allow_core_timeout=step["value"]) == "ok"

    def prestart(self, _):
        def prestart():
            return self.api.pools.PrestartPool(pool_service.PrestartPoolRequest(pool=self.pool))

        if self.observe()["state"] == "RUNNING":
            return prestart().started_count
        assert refusal(prestart)[1].reason == error.ERROR_REASON_SHUT_DOWN
        return 0

    def expire(self, step):
        self.update(keep_alive={"nanos": 1000})
        self.settle(step["then"])
        self.update(keep_alive=KEEP_ALIVE)

    def shutdown(self, _):
        self.api.pools.Shutdown(pool_service.ShutdownRequest(pool=self.pool))

    def shutdown_now(self, _):
        answer = self.api.pools.ShutdownNow(pool_service.ShutdownNowRequest(pool=self.pool))
        return [self.numbers[cancelled] for cancelled in answer.cancelled_task_ids]


@pytest.mark.parametrize("first", range(0, len(SAMPLE), TRACES_PER_DAEMON))
def test_the_daemon_reproduces_the_jdk(start, folder, first):
    subprocess.run(["cc", "-xc", "-", "-o", folder / "puppet"], input=PUPPET, text=True, check=True)
    daemon = start('kill_grace = "1h"')
    api = daemon.api()
    for index, trace in enumerate(map(json.loads, SAMPLE[first:first + TRACES_PER_DAEMON])):
        replay = Replay(api, folder, trace, durable=index % 2 == 0)
        try:
            for step in trace["steps"]:
                assert getattr(replay, step["op"])(step) == step.get("result"), (trace["seed"], step)
                assert replay.settle(step["then"]) == step["then"], (trace["seed"], step)
        finally:
            replay.close()
    eventually(lambda: daemon.json("health")["unfinished_task_count"] == "0")
