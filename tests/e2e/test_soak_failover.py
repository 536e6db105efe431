"""Daily use of a fleet whose leader keeps changing. `./dev soak` is the long form."""

import asyncio
import itertools
import time

import pytest

import poold
import python_tasks as tasks
from harness import Gate, eventually
from postgres import database, shared_cluster  # noqa: F401
from servers import new_fleet  # noqa: F401
from soak import SECONDS, Usage, repeat_together
from test_python_app import handler


class Soak:
    """Each activity is one step. The node runs every task, so each must run once and succeed, whoever leads."""

    def __init__(self, fleet, node):
        self.fleet = fleet
        self.numbers = itertools.count()
        self.submitted = []  # How many tasks each step has made.
        self.changes = 0
        self.usage = Usage([node.server_pid(), node.process.pid])

    def call_functions(self, dice):
        async def double(numbers):
            return await asyncio.gather(*map(tasks.loop_and_double.submit, numbers))

        numbers = range(dice.randint(1, 10))
        assert [doubled for _, doubled in asyncio.run(double(numbers))] == [2 * n for n in numbers]
        self.submitted.append(len(numbers))
        time.sleep(dice.uniform(0, 1))

    def follow_progress(self, dice):
        gate = Gate(path := self.fleet.folder / "gate")
        future = tasks.report.submit(str(path))
        eventually(lambda: tasks.app.client.get(future.id).progress.done == 3)
        time.sleep(dice.uniform(0, 2))
        gate.open()
        assert future.result() is None
        self.submitted.append(1)

    def sweep_on_a_gpu(self, dice):
        n = next(self.numbers)
        done = self.fleet.ctl("batch", "--over", f"n={n}a,{n}b", "--gpus", 1, "--keep-order", "--then", "echo told",
                              "--shell", f"echo $1 >> {self.fleet.folder}/runs; sleep 0.1; echo $1 $CUDA_VISIBLE_DEVICES")
        assert done.out == f"{n}a 0\n{n}b 0\ntold\n"
        self.submitted.append(3)
        time.sleep(dice.uniform(0, 1))

    def release_a_held_task(self, dice):
        held = self.fleet.shell("echo released", "--hold", "--key", "a")
        time.sleep(dice.uniform(0, 2))
        self.fleet.ctl("release", held)
        assert self.fleet.ctl("logs", "--follow", held).out == "released\n"
        self.submitted.append(1)

    def change_leader(self, dice):
        time.sleep(dice.uniform(0, min(SECONDS / 4, 20)))
        old = eventually(lambda: next((server for server in self.fleet.servers if server.leads()), None))
        dice.choice([old.stop, old.kill])()
        eventually(lambda: any(server.leads() for server in self.fleet.servers))
        old.start()
        self.changes += 1

    def run(self):
        repeat_together([self.call_functions, self.follow_progress, self.sweep_on_a_gpu, self.release_a_held_task,
                         self.change_leader, self.usage.sample])


@pytest.mark.timeout(SECONDS + 180)
def test_every_result_is_right_and_the_nodes_use_levels_off(database, new_fleet, folder, monkeypatch):  # noqa: F811
    fleet = new_fleet(shared_cluster().url(database), config=f"""
        pools.default = {{workers = 6, key_limit = 1}}
        hooks.note.run = ["sh", "-c", "echo $POOLD_TASK_ID >> {folder}/ends"]
        schedules.tick = {{cron = "* * * * *", shell = "true"}}""")
    for name in "ab":
        fleet.add_server(name)
    node = fleet.add_node("far", "--slots", 6, config='resources.gpus = ["0"]\n' + handler("tasks", "python_tasks:app"))
    soak = Soak(fleet, node)
    with poold.Client(fleet.env["POOLD_ADDR"], ca_cert=fleet.env["POOLD_CA_CERT"], token=fleet.env["POOLD_TOKEN"]) as client:
        monkeypatch.setattr(tasks.app, "_client", client)
        soak.run()
    fleet.ctl("schedule", "pause", "tick")
    fleet.ctl("wait", "--all")

    total = sum(soak.submitted) + int(fleet.json("schedule", "show", "tick")["run_count"])
    print(total, "tasks through", soak.changes, "changes of leader")
    assert len(fleet.ids()) == len(fleet.ids("--state", "succeeded")) == total
    eventually(lambda: set(map(int, (folder / "ends").read_text().split())) == set(fleet.ids()))
    swept = [f"{n}{half}" for n in range(next(soak.numbers)) for half in "ab"]
    assert sorted((folder / "runs").read_text().split()) == sorted(swept)
    soak.usage.check_it_levels_off()
