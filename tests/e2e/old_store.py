"""Has release 1.0 write a store of any size, and compares what a later daemon makes of it."""

import hashlib
import itertools
import shutil
import sqlite3
from contextlib import closing

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from api import echo, listing, shell, task, task_service
from breakpoints import kill_with_children
from harness import ROOT, Daemon, eventually

CONFIG = "pools.default.queue = 'unbounded'\npools.default.core = 2\n"
BATCH = 10_000  # A task cannot depend on one of its own batch.
LOOKED_UP = 1000  # Of so many tasks the payload, result and output are read through the API.


def released_task_type():
    pool = descriptor_pool.DescriptorPool()
    for name in ("duration", "timestamp"):
        pool.AddSerializedFile(descriptor_pool.Default().FindFileByName(f"google/protobuf/{name}.proto").serialized_pb)
    files = descriptor_pb2.FileDescriptorSet.FromString((ROOT / "tests/released/1.0.0/api.binpb").read_bytes()).file
    pool.Add(next(file for file in files if file.name == "poold/v1/task.proto"))
    return message_factory.MessageFactory(pool).GetPrototype(pool.FindMessageTypeByName("poold.v1.Task"))


ReleasedTask = released_task_type()


def as_released(item):
    """The bytes of a task, less the fields that release 1.0 lacks."""
    released = ReleasedTask.FromString(item.SerializeToString())
    released.DiscardUnknownFields()
    return released.SerializeToString(deterministic=True)


def spec_of(number, count):
    """The task that gets this id, in a store of `count`."""
    fields = {"labels": {"shard": str(number % 7), "kind": f"k{number % 100}"}} if number % 2 else {}
    if number % 3 == 0:
        fields["request_id"] = f"request-{number}"
    if number % (count // 50) == 0:
        return shell(f"seq {number} {number + 10 ** (number // (count // 50) % 5)}; echo err >&2; exit {number % 3}", **fields)
    kinds = {1: {"pool": "paused", "priority": number % 3},
             2: {"after": [max(1, number - 1 - BATCH)]},  # One in the paused pool.
             3: {"delay": {"seconds": 3_000_000_000}},
             4: {"pool": "cancelled"}}
    return echo(f"payload {number}".encode(), **fields, **kinds.get(number % 40, {}))


def in_full(api, task_id):
    item = api.tasks.GetTask(task_service.GetTaskRequest(id=task_id)).task
    reads = api.tasks.ReadOutput(task_service.ReadOutputRequest(id=task_id)) if item.spec.HasField("command") else []
    chunks = [chunk for read in reads for chunk in read.chunks]
    return as_released(item), [b"".join(chunk.data for chunk in chunks if chunk.stream == stream)
                               for stream in (task.OUTPUT_STREAM_STDOUT, task.OUTPUT_STREAM_STDERR)]


class OldStore:
    """A state folder as a crash of release 1.0 left it, with `count` tasks and then one that was running."""

    def __init__(self, programs, folder, count):
        self.count, self.folder = count, folder
        daemon = Daemon(folder, CONFIG, program=programs / "poold")
        self.state = daemon.state
        try:
            self._fill(daemon.start())
            api = daemon.api()
            self._listed = [as_released(item) for item in listing(api)]
            self._labelled = [item.id for item in listing(api, labels={"kind": "k41"})]
            ids = {*range(1, count, count // LOOKED_UP | 1), *range(count // 50, count + 1, count // 50)}
            self._in_full = {task_id: in_full(api, task_id) for task_id in ids}
            self.running = daemon.running("echo begun; exec sleep 600")
            kill_with_children(daemon.process)
        finally:
            daemon.close()
        assert len(self._listed) == count and self._labelled
        self._rows = self._digest_of_rows(shutil.copytree(self.state, folder / "copy"))
        shutil.rmtree(folder / "copy")

    def _fill(self, daemon):
        for pool in ("paused", "cancelled"):
            daemon.ctl("pool", "create", pool, "--queue", "unbounded")
            daemon.ctl("pool", "pause", pool)
        self._submit(daemon, [1])
        self._submit(daemon, range(2, self.count + 1))

    def _submit(self, daemon, ids):
        api = daemon.api()
        for some in (ids[at:at + BATCH] for at in range(0, len(ids), BATCH)):
            assert api.submit_all(spec_of(number, self.count) for number in some) == list(some)
            api.tasks.CancelTasks(task_service.CancelTasksRequest(filter={"pool": "cancelled"}))
            eventually(lambda: not daemon.ids("--pool", "default", "--state", "queued,running"))

    def _digest_of_rows(self, state):
        digest = hashlib.sha256()
        with closing(sqlite3.connect(state / "poold.db")) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            for query in ("SELECT * FROM tasks WHERE id <= ? ORDER BY id", "SELECT * FROM labels WHERE task <= ? ORDER BY 1, 2"):
                for row in database.execute(query, [self.count]):
                    digest.update(repr(row).encode())
        return digest.hexdigest()

    def copy_to(self, state):
        shutil.copytree(self.state, state, dirs_exist_ok=True)

    def assert_is_served_by(self, daemon):
        api = daemon.api()
        for now, then in zip(itertools.islice(listing(api), self.count), self._listed, strict=True):
            assert as_released(now) == then, f"{now} was {ReleasedTask.FromString(then)}"
        for task_id, then in self._in_full.items():
            assert in_full(api, task_id) == then, task_id
        assert [item.id for item in listing(api, labels={"kind": "k41"})] == self._labelled
        repeated = [number for number in self._in_full if number % 3 == 0]
        assert api.submit_all(spec_of(number, self.count) for number in repeated) == repeated
        assert daemon.wait(self.running, "INTERRUPTED")["attempt"] == 1
        assert int(daemon.wait(daemon.shell("true"))["id"]) > self.running

    def assert_has_its_rows_in(self, state):
        """Byte for byte. No daemon may be running there."""
        assert self._digest_of_rows(state) == self._rows
