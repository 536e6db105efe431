"""Overload with everything going on at once. `./dev soak` is the long form."""

import collections
import functools
import itertools
import math
import os
import signal
import time

import pytest

import poold
from api import activity_service, echo, error, shell, task, task_service
from harness import ROOT, bytes_under, eventually, proc_status
from http_api import CONFIG as HTTP
from http_api import Http
from local_users import Machine
from nodes import start_server  # noqa: F401
from soak import SECONDS, Usage, repeat_together
from test_handlers import build_plugin  # noqa: F401
from test_launchers import launcher, slurm  # noqa: F401
from test_worker_protocol import handlers  # noqa: F401

OPEN_WAITS = 1000
POOLS = {"default": "abort", "oldest": "discard_oldest", "fleeting": "discard", "ahead": "abort"}
FINAL_STATES = ["succeeded", "failed", "timed_out", "cancelled", "discarded", "interrupted"]
WORKER = f'worker = ["python3", "{ROOT}/examples/worker.py"]'
NODE = f'kill_grace = "200ms"\nresources.gpus = ["0"]\nhandlers.upper.{WORKER}'
SUCCEEDS_LATER = b"later(20) if attempt == 1 else send('O')"


def configuration(max_tasks, machine, more_handlers):
    peculiar = {"default": 'key_rate = "5/1s"', "oldest": 'sizing = "auto"', "fleeting": "durable = false",
                "ahead": "start_ahead = 4"}
    pools = "".join(f'pools.{name} = {{core = 2, max = 4, queue = 50, keep_alive = "200ms", policy = "{policy}", '
                    f'key_limit = 1, key_queue = 5, {peculiar[name]}}}\n' for name, policy in POOLS.items())
    text = pools + HTTP + more_handlers + f"""
        kill_grace = "200ms"
        retention = {{max_tasks = 3000, max_bytes = "30MiB", max_memory_tasks = 2000}}
        pools.calm = {{workers = 4, fair_share = true}}
        hooks.note = {{pools = ["calm"], run = ["sh", "-c", "echo $POOLD_TASK_ID >> ends"]}}
        schedules.tick = {{cron = "* * * * *", pool = "calm", overlap = "replace", shell = "sleep 0.5"}}
        handlers.upper = {{{WORKER}, max_tasks = {max_tasks}}}
        pools.strict = {{workers = 1, queue = 0, policy = "caller_runs", owner_quota = 2}}
        pools.cluster.workers = 1
        pools.lab.workers = 1
        {launcher(pools=["cluster"], max=1, keep_alive="300ms")}"""
    return machine.config(text, users='pools = ["lab"]') if machine else text


class Soak:
    """Each activity is one step. POOLS are overloaded, and what must succeed goes to the pool "calm"."""

    def __init__(self, daemon, node, machine, client, executor, configure):
        self.configure = configure
        self.daemon, self.machine, self.client, self.executor = daemon, machine, client, executor
        self.http = Http.of(daemon)
        self.api = daemon.api()
        self.server = daemon.server_pid()
        self.offered = collections.Counter()  # By pool, and only by offer().
        self.rejected = collections.Counter()
        self.latest = collections.deque(maxlen=100)
        self.stalled_reads = 0
        self.strict = 0  # How many tasks must have succeeded in that pool.
        self.calm = []  # How many tasks each step has given that pool.
        self.usage = Usage([self.server, daemon.process.pid, node.server_pid(), node.process.pid],
                           threads=lambda: int(proc_status(self.server)["Threads"]), disk=lambda: bytes_under(daemon.state))
        self.chores = itertools.cycle([["roll upper"], ["schedule run tick"] * 2, ["node drain far", "node resume far"],
                                       ["pool pause oldest", "pool resume oldest"],
                                       ["token create brief --role viewer", "token revoke brief"],
                                       ["clean --name http"], [] if daemon.databases else ["backup backup.tar"]])

    def offer(self, dice):
        """Keeps the offers to each pool at twice what it has completed."""
        for pool in POOLS:
            completed = self.daemon.count("completed_task_count", pool)
            specs = [self.any_spec(dice, pool) for _ in range(max(2 * completed + 100 - self.offered[pool], 1))]
            self.offered[pool] += len(specs)
            for receipt in self.api.stream(specs)[0]:
                if receipt.HasField("error"):
                    assert receipt.error.reason == error.ERROR_REASON_SATURATED, receipt
                    self.rejected[pool] += 1
                elif pool == "default":
                    self.latest.append(receipt.id)
        time.sleep(0.1)

    @staticmethod
    def any_spec(dice, pool):
        return dice.choice([
            lambda: shell("sleep 0.05; echo done", pool=pool, key=dice.choice("abc"), labels={"kind": "keyed"}),
            lambda: shell("seq 10000", pool=pool),
            lambda: shell("exit 3", pool=pool, retries=dice.randrange(2), retry_backoff={"nanos": 1}),
            lambda: shell("exit 3", pool=pool, retries=5, no_retry_on=[3]),
            lambda: shell("sleep 300", pool=pool, timeout={"nanos": 50_000_000}),
            lambda: echo(bytes(dice.randrange(5000)), pool=pool, priority=dice.randrange(3)),
            lambda: task.TaskSpec(pool=pool, call={"handler": "sleep", "payload": b"20ms"}),
            lambda: task.TaskSpec(pool=pool, call={"handler": "upper", "payload": b"warm"}),
            lambda: task.TaskSpec(pool=pool, call={"handler": "native", "payload": b"1000"}),
            lambda: task.TaskSpec(pool=pool, retries=1, call={"handler": "v2", "payload": SUCCEEDS_LATER}),
        ])()

    def cancel(self, dice):
        if self.latest:
            assert self.daemon.ctl("cancel", self.latest[-1], status=None).returncode in (0, 4)
        time.sleep(dice.uniform(0, 0.3))

    def edit(self, dice):
        keyed = {"pool": "default", "labels": {"kind": "keyed"}}
        for edit in ({"hold": True}, {"key": dice.choice(["", "a", "d"]), "priority": 1}, {"hold": False}):
            self.api.tasks.EditTasks(task_service.EditTasksRequest(filter=keyed, edit=edit))
        time.sleep(dice.uniform(0, 1))

    def use_http(self, dice):
        spec = {"pool": "calm", "name": "http", "unique": "http", "command": {"shell": "true"}}
        done = self.http.submit(spec, waitForResult=True)
        self.calm.append(1)
        assert done["state"] == "TASK_STATE_SUCCEEDED"
        assert self.http.call("TaskService/GroupTasks", {"by": ["GROUP_KEY_REASON", "GROUP_KEY_NODE"]})["groups"]
        Http.signed_in(self.http.call("ConsoleService/OpenConsole")["url"]).call("ActivityService/GetActivity")
        time.sleep(dice.uniform(0, 1))

    def follow_changes(self, dice):
        feed = self.api.activity.WatchChanges(activity_service.WatchChangesRequest())
        for changes in (feed, self.http.stream("ActivityService/WatchChanges")):
            next(changes)
            time.sleep(dice.uniform(0, 0.5))
        next(feed)
        feed.cancel()

    def use_python(self, dice):
        calls = [self.client.submit(poold.call("upper", b"warm", pool="calm")) for _ in range(3)]
        assert self.executor.submit(math.factorial, 4).result() == 24
        assert [call.result().result for call in calls] == [b"WARM"] * 3
        self.calm.append(4)
        time.sleep(dice.uniform(0, 1))

    def sweep_on_a_gpu(self, dice):
        done = self.daemon.ctl("batch", "--pool", "calm", "--over", "n=1,2", "--gpus", 1, "--require", "kind=remote",
                               "--then", "echo told", "--shell", "echo $POOLD_NODE $CUDA_VISIBLE_DEVICES")
        assert done.out == "far 0\nfar 0\ntold\n"
        self.calm.append(3)
        time.sleep(dice.uniform(0, 1))

    def carry_files(self, dice):
        data = dice.randbytes(dice.randrange(100_000))
        (self.daemon.folder / "sent").write_bytes(data)
        self.daemon.ctl("run", "--pool", "calm", "--require", "kind=remote", "--put", "sent", "--get", "back", "--",
                        "cp", "sent", "back")
        self.calm.append(1)
        assert (self.daemon.folder / "back").read_bytes() == data
        time.sleep(dice.uniform(0, 2))

    def use_a_strict_pool(self, dice):
        """It has room for one task and the caller's, which is also the quota."""
        _, results = self.api.stream([shell("sleep 0.1", pool="strict")] * 2, wait_for_result=True)
        assert [result.state for result in results] == [task.TASK_STATE_SUCCEEDED] * 2
        receipts, _ = self.api.stream([echo(pool="strict", delay={"seconds": 3600})] * 3)
        *ids, refused = (receipt.id or receipt.error.reason for receipt in sorted(receipts, key=lambda r: r.index))
        assert refused == error.ERROR_REASON_AT_LIMIT
        assert self.daemon.json("why", ids[0])["obstacle"] == "OBSTACLE_TIME"
        self.api.tasks.CancelTasks(task_service.CancelTasksRequest(ids=ids))
        self.api.tasks.RetryTasks(task_service.RetryTasksRequest(ids=ids))
        eventually(lambda: not self.daemon.ids("--pool", "strict", "--state", "waiting,queued,running"))
        self.strict += 4
        time.sleep(dice.uniform(0, 2))

    def use_a_launcher(self, dice):
        done = self.daemon.ctl("run", "--pool", "cluster", "--require", "launcher=cluster", "--", "printenv", "POOLD_NODE")
        assert "cluster" in done.out
        time.sleep(dice.uniform(0, min(SECONDS / 4, 20)))

    def operate(self, dice):
        for command in next(self.chores):
            self.daemon.ctl(*command.split())
            time.sleep(dice.uniform(0, min(SECONDS / 25, 5)))

    def administer(self, dice):
        self.daemon.ctl("pool", "set", dice.choice(list(POOLS)), "--core", dice.randint(1, 3),
                        "--max", dice.randint(3, 6), "--queue", dice.randint(20, 80))
        if dice.random() < 0.2:
            self.daemon.configure(self.configure(dice.randint(100, 500)))
            self.daemon.ctl("reload")
        time.sleep(dice.uniform(0, 1))

    def stall_and_vanish(self, dice):
        flood = self.daemon.shell("head -c 5M /dev/zero", "--pool", "side")
        self.stalled_reads += 1
        clients = [self.daemon.background("logs", "-f", flood), self.daemon.background("wait", 1),
                   self.daemon.background("--json", "top", "--interval", "10ms")]
        time.sleep(dice.uniform(0, 0.2))
        dice.choice(clients).send_signal(signal.SIGSTOP)
        time.sleep(dice.uniform(0, 2))
        self.daemon.kill_clients()

    def use_as_a_local_user(self, dice):
        alice = self.machine.alice
        assert alice.ctl("run", "--pool", "lab", "--", "id", "-u").stdout == f"{alice.uid}\n"
        time.sleep(dice.uniform(0, 1))

    def run(self):
        steps = [self.offer, self.cancel, self.administer, self.stall_and_vanish, self.usage.sample, self.edit,
                 self.use_http, self.follow_changes, self.use_python, self.sweep_on_a_gpu, self.carry_files,
                 self.use_a_strict_pool, self.use_a_launcher, self.operate]
        repeat_together(steps + [self.use_as_a_local_user] * bool(self.machine))


@pytest.mark.timeout(SECONDS + 180)
def test_the_counts_reconcile_and_use_levels_off(slurm, start_server, folder, handlers, build_plugin):
    machine = Machine(folder, None) if os.geteuid() == 0 else None  # Local users need a daemon that runs as root.
    plugin = build_plugin((ROOT / "examples/plugin.c").read_text())
    configure = functools.partial(configuration, machine=machine, more_handlers=handlers + plugin)
    daemon = start_server(configure(100), works=True, env=slurm.env, launcher=machine.launcher if machine else ())
    node = daemon.add_node("far", "--slots", 2, "--node-label", "kind=remote", "--pool", "default", "--pool", "calm",
                           config=NODE)
    daemon.ctl("pool", "create", "side")
    awaited = daemon.shell("true", "--pool", "side", "--delay", "100d")
    with poold.Client(daemon.address) as client, poold.Executor(client=client, pool="calm") as executor:
        soak = Soak(daemon, node, machine, client, executor, configure)
        waits = [soak.api.open_wait(awaited) for _ in range(OPEN_WAITS)]
        soak.run()
    daemon.ctl("schedule", "pause", "tick")

    daemon.await_open_calls(OPEN_WAITS)
    daemon.ctl("cancel", awaited)
    assert {next(wait).tasks[0].state for wait in waits} == {task.TASK_STATE_CANCELLED}
    daemon.ctl("shutdown", "--wait")
    assert daemon.server_pid() == soak.server
    assert daemon.count("succeeded_count", "side") == soak.stalled_reads
    assert daemon.count("succeeded_count", "strict") == soak.strict and daemon.count("caller_runs_count", "strict") > 0
    calm = sum(soak.calm) + int(daemon.json("schedule", "show", "tick")["run_count"])
    assert daemon.count("succeeded_count", "calm") + daemon.count("cancelled_count", "calm") == calm
    ends = daemon.folder / "ends"
    eventually(lambda: ends.exists() and len(set(ends.read_text().split())) == calm)
    assert node.joins() == 1
    for pool in POOLS:
        counts = {state: daemon.count(state + "_count", pool) for state in ["rejected", *FINAL_STATES]}
        print(pool, soak.offered[pool], "submitted", counts)
        assert sum(counts.values()) == soak.offered[pool] and counts["rejected"] == soak.rejected[pool]
        assert counts["rejected"] + counts["discarded"] > 0
    soak.usage.check_it_levels_off()
