"""What the Python package's tests have workers run."""

import asyncio
import fcntl
import os
import threading
import time

import poold

app = poold.App("tasks")
pickling = poold.App("pickling", pickle=True)


class Declined(Exception):
    def __init__(self, order, *, code):
        super().__init__(f"order {order} was declined")
        self.code = code


class Locked(Exception):
    def __init__(self):
        super().__init__("it holds a lock")
        self.lock = threading.Lock()


def identity(value):
    return value


class Event:
    """One that other processes can wait for."""

    def __init__(self, path):
        self.path = path

    def set(self):
        self.path.touch()

    def wait(self):
        while not self.path.exists():
            time.sleep(0.01)
        return True


def pass_gate(path):
    with open(path) as gate:
        fcntl.flock(gate, fcntl.LOCK_SH)
    return os.getpid()


def throw(kind):
    class Local(Exception):
        pass

    if kind == "file":
        open("/missing/file")
    raise {"declined": Declined(7, code=402), "locked": Locked(), "local": Local("hidden"), "key": KeyError("k")}[kind]


remote_identity, remote_gate, remote_throw = map(app.task, (identity, pass_gate, throw))
pickled_identity, pickled_throw = map(pickling.task, (identity, throw))


@app.task(retries=2, key="sums", timeout=30, resources={"cpus": 0.5})
def add(a, b=0):
    print("adding")
    return a + b


@app.task
async def loop_and_double(number):
    await asyncio.sleep(0)
    return id(asyncio.get_running_loop()), 2 * number


@app.task(retries=5, retry_backoff=3600)
def succeed_on(attempt, after=0):
    if poold.current().attempt < attempt:
        raise poold.Retry("not yet", after=after)
    return poold.current().id, poold.current().attempt


@app.task(retries=5, retry_backoff=0)
def give_up():
    raise poold.Fail("no such order")


@app.task
def report(path):
    poold.current().progress(3, 4, "nearly")
    pass_gate(path)


@app.task
def delegate(address):
    poold.Client(address).submit(poold.call("echo", name="child"))


@app.task
def not_json():
    return {1, 2}
