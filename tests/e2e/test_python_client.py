"""poold.Client and poold.AsyncClient, against the real daemon."""

import asyncio
import subprocess
import sys
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed, wait

import pytest

import poold
from api import activity_service, PYTHON_PACKAGE, daemon_service, pool_service, task, task_service
from harness import PATIENCE, eventually
from postgres import database, shared_cluster  # noqa: F401
from servers import new_fleet  # noqa: F401


@pytest.fixture
def client(daemon):
    with poold.Client(daemon.address) as made:
        yield made


def python(daemon, code, env=None):
    done = subprocess.run([sys.executable, "-c", "import poold\n" + code], capture_output=True, text=True,
                          env={**daemon.env, "PYTHONPATH": PYTHON_PACKAGE, **(env or {})}, timeout=PATIENCE)
    return done.stdout.strip() or done.stderr.strip().rpartition("\n")[2]


def test_run_is_like_subprocess_run(client, folder, monkeypatch):
    monkeypatch.chdir(folder)
    done = client.run(shell="cat; pwd; echo $A >&2; exit 3", input=b"\xff", env={"A": "a b"})
    assert (done.returncode, done.stdout, done.stderr) == (3, b"\xff%s\n" % bytes(folder), b"a b\n")
    assert client.run(["seq", "100000"]).stdout.split() == [b"%d" % n for n in range(1, 100001)]
    assert client.run(shell="kill -9 $$").returncode == -9
    with pytest.raises(subprocess.CalledProcessError):
        client.run(["false"], check=True)
    with pytest.raises(poold.TaskFailed, match="no-such-program"):
        client.run(["no-such-program"])
    with pytest.raises(poold.TaskFailed) as failure:
        client.run(["sleep", "1000"], timeout=0.01)
    assert failure.value.state == "TIMED_OUT"
    with pytest.raises(TypeError, match="shell="):
        client.run("ls -l")


def test_many_calls_share_a_stream(daemon, client, gate):
    held = client.submit(poold.command(shell=gate.wait))
    futures = [client.submit(poold.call("echo", b"%d" % n, labels={"a": "b"})) for n in range(3000)]
    assert [future.result().result for future in futures] == [b"%d" % n for n in range(3000)]
    daemon.await_open_calls(1)
    assert [found.id for found in client.tasks(labels={"a": "b"})] == [future.id for future in futures]
    assert client.cancel(held.id) == [held.id]
    assert wait([held]).done == {held} and held.cancelled()


def test_each_task_is_submitted_once_through_crashes(daemon, client, folder):
    futures = []
    for _ in range(4):
        futures += [client.submit(poold.command(shell=f"echo {len(futures) + n} >> {folder}/ran")) for n in range(50)]
        assert futures[-50].id
        daemon.kill_server()
    assert all(future.result().exit_code == 0 for future in futures)
    assert sorted(map(int, (folder / "ran").read_text().split())) == list(range(200))
    assert len(daemon.ids("--limit", 1000)) == 200


def test_streams_resume_after_a_crash(daemon, client, gate):
    future = client.submit(poold.command(shell=f"echo one; {gate.wait}; echo two", labels={"a": "b"}))
    output = client.output(future.id, follow=True)
    assert next(output).data == b"one\n"
    ends = client.stream(task_service.WaitTasksRequest(filter={"labels": {"a": "b"}}))
    assert next(ends).selected_count == 1
    daemon.kill_server()
    gate.open()
    assert [chunk.data for chunk in output] == [b"two\n"]
    assert [ended.id for response in ends for ended in response.tasks] == [future.id]


def test_any_rpc_is_made_by_its_request(client):
    client.call(pool_service.CreatePoolRequest(pool="more"))
    assert {pool.name for pool in next(client.stream(pool_service.WatchStatsRequest())).pools} == {"default", "more"}
    assert next(client.stream(activity_service.WatchChangesRequest())).any_task
    assert len(client.call(activity_service.GetActivityRequest()).periods) == 60
    with pytest.raises(poold.Error, match="more") as refusal:
        client.call(pool_service.CreatePoolRequest(pool="more"))
    assert refusal.value.reason == "ALREADY_EXISTS"
    with pytest.raises(TypeError, match="not a request"):
        client.call(task.Task())


def test_a_refused_task_fails_alone(start):
    with poold.Client(start('limits.max_payload_bytes = "1KiB"').address) as client:
        specs = [poold.call("missing"), poold.call("echo", b"x" * 2000), poold.call("echo", b"x" * (50 << 20))]
        *refused, fine = map(client.submit, [*specs, poold.call("echo", b"fine")])
        assert [future.exception().reason for future in refused] == ["NOT_FOUND", "TOO_LARGE", "TOO_LARGE"]
        assert fine.result().result == b"fine"
        assert client.future(12345).exception().reason == "NOT_FOUND"


@pytest.mark.parametrize("policy", ["abort", "discard", "discard_oldest"])
def test_futures_under_each_policy(start, gate, policy):
    daemon = start("", "--workers", 1, "--queue", 1, "--policy", policy)
    with poold.Client(daemon.address) as client:
        daemon.running(f"echo up; {gate.wait}")
        first, second = (client.submit(poold.call("echo"), wait_for_room=False) for _ in range(2))
        loser = next(as_completed([first, second]))
        assert loser is (first if policy == "discard_oldest" else second)
        assert loser.exception().reason == "SATURATED" if policy == "abort" else loser.exception().state == "DISCARDED"
        patient = client.submit(poold.call("echo", b"late"))
        gate.open()
        assert patient.result().result == b"late"


def test_a_future_under_caller_runs(start, gate):
    daemon = start("", "--workers", 1, "--queue", 1, "--policy", "caller_runs")
    with poold.Client(daemon.address) as client:
        daemon.running(f"echo up; {gate.wait}")
        queued, surplus = (client.submit(poold.call("echo", payload), wait_for_room=False) for payload in (b"1", b"2"))
        assert surplus.result().result == b"2" and not queued.done()
        gate.open()
        assert queued.result().result == b"1"


def test_a_future_cancels_only_what_has_not_started(daemon, client, gate):
    running = [client.submit(poold.command(shell=gate.wait)) for _ in range(2)]
    for future in running:
        daemon.await_state(future.id, "RUNNING")
    queued = client.submit(poold.call("echo"))
    assert queued.id and queued.cancel() and daemon.state_of(queued.id) == "CANCELLED"
    with pytest.raises(CancelledError):
        queued.result()
    assert not running[0].cancel()
    gate.open()
    assert running[0].result().exit_code == 0


def test_futures_raise_once_the_daemon_has_gone(daemon, client):
    future = client.submit(poold.call("echo", hold=True))
    assert future.id
    daemon.stop()
    assert isinstance(future.exception(), poold.Error)
    with pytest.raises(poold.Error, match="cannot reach the daemon"):
        client.run(["true"])
    daemon.start()
    assert client.get(future.id).held


def test_what_was_submitted_is_sent_before_the_program_exits(daemon):
    assert python(daemon, "poold.Client().submit(poold.call('echo', hold=True, name='left'))") == ""
    assert python(daemon, "import multiprocessing\nmultiprocessing.get_context('fork').Process("
                          "target=lambda: poold.Client().submit(poold.call('echo', name='left'))).start()") == ""
    assert len(daemon.ids("--name", "left")) == 2


def test_another_owners_task_or_a_callback_that_exits_harms_no_other_future(daemon):
    foreign = daemon.submit("--handler", "echo")
    with poold.Client(daemon.address, token=daemon.ctl("token", "create", "ann", "--role", "submitter").out) as client:
        own = client.submit(poold.call("echo", b"mine", hold=True), wait_for_room=False)
        own.add_done_callback(sys.exit)
        assert own.id and client.future(foreign).exception().reason == "NOT_PERMITTED"
        daemon.ctl("release", own.id)
        assert own.result().result == client.future(own.id).result().result == b"mine"


def test_a_run_that_is_given_up_while_it_waits_for_room_is_cancelled(start, gate):
    daemon = start("", "--workers", 1, "--queue", 0)
    daemon.running(f"echo up; {gate.wait}")

    async def scenario():
        async with poold.AsyncClient(daemon.address) as client:
            running = asyncio.create_task(client.run(["sleep", "1000"]))
            await asyncio.to_thread(daemon.await_open_calls, 1)
            running.cancel()
            await asyncio.wait([running])
            gate.open()

    asyncio.run(scenario())
    eventually(lambda: daemon.json("health")["unfinished_task_count"] == "0")


def test_after_a_fork_it_works_or_raises(daemon):
    program = """
import os
def in_child(work):
    if os.fork() == 0:
        try: work()
        except RuntimeError as error: print("forked" in str(error), flush=True)
        else: print("worked", flush=True)
        os._exit(0)
    os.wait()
client = poold.Client()
in_child(lambda: client.run(["true"]))
future = client.submit(poold.call("echo", hold=True))
future.id
for work in (future.result, lambda: client.run(["true"]), lambda: poold.Client().get(1)): in_child(work)
print(client.run(["true"]).returncode)
"""
    assert python(daemon, program).split() == ["worked", "True", "True", "True", "0"]


def test_it_finds_the_daemon_as_poolctl_does(start, folder):
    socket = folder / "run, 1%20/poold/poold.sock"
    socket.parent.mkdir(parents=True)
    daemon = start("", "--listen", f"unix:{folder}/poold.sock", "--listen", f"unix:{socket}", "--listen", "127.0.0.1:0")
    tcp, certificate = daemon.json("health")["listen"][2], daemon.state / "tls/server.crt"
    (folder / "token").write_text(token := daemon.ctl("token", "create", "ann", "--role", "submitter").out)

    def who(arguments="", **env):
        code = f"client = poold.Client({arguments}); print([client.get(client.submit(poold.call('echo')).id).owner])"
        return python(daemon, code, {"POOLD_ADDR": "", "XDG_RUNTIME_DIR": socket.parents[1], **env})

    assert who(POOLD_TOKEN=token) == "['']"
    assert who(f"token={token!r}") == "['ann']"
    assert who(POOLD_ADDR=tcp, POOLD_TOKEN=token, POOLD_CA_CERT=certificate) == "['ann']"
    assert "token" in who(POOLD_ADDR=tcp, POOLD_TOKEN="wrong", POOLD_CA_CERT=certificate)
    assert "the token is empty" in who("token=''")
    daemon.ctl("context", "add", "lab", "--addr", tcp, "--ca-cert", certificate, "--token-file", "token")
    assert (who(), who("context='lab'"), who(POOLD_CONTEXT="lab")) == ("['']", "['ann']", "['ann']")
    daemon.ctl("context", "use", "lab")
    assert (who(), who("context='local'"), who(POOLD_ADDR=daemon.address)) == ("['ann']", "['']", "['']")
    assert "no context 'gone'" in who("context='gone'")


def test_it_follows_the_leader(database, new_fleet):
    fleet = new_fleet(shared_cluster().url(database))
    leader, standby = fleet.add_server("a"), fleet.add_server("b")
    fleet.add_node("n")
    with poold.Client(f"{standby.tcp_address},{leader.tcp_address}", ca_cert=fleet.env["POOLD_CA_CERT"],
                      token=fleet.env["POOLD_TOKEN"]) as client:
        future = client.submit(poold.call("echo", b"kept", hold=True))
        assert future.id
        leader.kill()
        client.call(task_service.EditTasksRequest(ids=[future.id], edit={"hold": False}))
        assert future.result().result == b"kept" and standby.leads()


def test_it_leaves_a_leader_that_falls_silent(database, new_fleet):
    fleet = new_fleet(shared_cluster().url(database))
    leader, standby = fleet.add_server("a"), fleet.add_server("b")
    with poold.Client(f"{leader.tcp_address},{standby.tcp_address}", ca_cert=fleet.env["POOLD_CA_CERT"],
                      token=fleet.env["POOLD_TOKEN"]) as client:
        assert not list(client.tasks())
        with leader.stopped():
            assert client.submit(poold.call("echo", b"")).accepted.result(PATIENCE) and standby.leads()


def test_a_client_that_is_done_with_leaves_no_connection_for_the_garbage_collector(daemon):
    assert python(daemon, """
import gc, pathlib, time
gc.disable()
def use():
    with poold.Client() as client:
        client.run(["true"])
for _ in range(3):
    use()
while any(file.is_socket() for file in pathlib.Path("/proc/self/fd").iterdir() if int(file.name) > 2):
    time.sleep(0.01)
print("closed")""") == "closed"


def test_threads_share_a_client(client):
    with ThreadPoolExecutor(8) as threads:
        payloads = [b"%d" % n for n in range(400)]
        assert list(threads.map(lambda one: client.submit(poold.call("echo", one)).result().result, payloads)) == payloads


def test_the_async_client(daemon, gate):
    async def scenario():
        async with poold.AsyncClient(daemon.address) as client:
            futures = await asyncio.gather(*(client.submit(poold.call("echo", b"%d" % n)) for n in range(500)))
            assert [ended.result for ended in await asyncio.gather(*futures)] == [b"%d" % n for n in range(500)]
            assert len([found async for found in client.tasks(handler="echo")]) == 500
            assert (await client.run(["seq", "100000"])).stdout.endswith(b"\n100000\n")
            assert (await client.call(daemon_service.GetHealthRequest())).status == "SERVING"

            future = await client.submit(poold.command(shell=f"echo up; {gate.wait}"))
            output = client.output(future.id, follow=True)
            assert (await anext(output)).data == b"up\n"
            for waiting in (anext(output), future, client.run(shell=gate.wait, name="stopped")):
                with pytest.raises(asyncio.TimeoutError):
                    await asyncio.wait_for(waiting, 0.2)
            eventually(lambda: daemon.ids("--name", "stopped", "--state", "cancelled"))
            gate.open()
            assert (await client.future(future.id)).exit_code == 0

    asyncio.run(scenario())
    daemon.await_open_calls(0)
