"""Fair share and quotas between owners, and how the daemon shows who holds what and why a task waits."""

import http.client
import json
import subprocess

from harness import eventually
from nodes import start_server  # noqa: F401

LAB = 'metrics.listen = "127.0.0.1:0"\nresources = {cpus = 4, gpus = ["0", "1"]}\n'


def owner(daemon, name, role="admin", *options):
    """The flags that act under a new token."""
    (daemon.folder / name).write_text(daemon.ctl("token", "create", name, "--role", role, *options).out)
    return "--token-file", name


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def metrics(daemon):
    connection = http.client.HTTPConnection(daemon.json("health")["metrics_listen"])
    connection.request("GET", "/metrics")
    lines = connection.getresponse().read().decode().splitlines()
    return {name: float(value) for name, value in (line.split() for line in lines if line[0] != "#")}


def await_top(daemon, *beginnings):
    def tmux(*args):
        return subprocess.run(["tmux", "-u", "-S", daemon.folder / "tmux", *args], env=daemon.env, check=True,
                              capture_output=True, text=True).stdout

    def shows_all():
        screen = rows(tmux("capture-pane", "-p"))
        return all(any(row.startswith(beginning) for row in screen) for beginning in beginnings)

    tmux("new-session", "-d", "-x", "120", "-y", "50", "poolctl top")
    try:
        eventually(shows_all)
    finally:
        tmux("kill-server")


def order_of(daemon, tasks):
    """Runs (name, flags) one at a time, having queued them all, and returns the names as they ran."""
    daemon.ctl("pool", "pause", "default")
    for name, flags in tasks:
        daemon.shell(f"echo {name} >> {daemon.folder}/order", *flags)
    daemon.ctl("pool", "resume", "default")
    daemon.ctl("wait", "--all")
    return (daemon.folder / "order").read_text().split()


def test_owners_take_turns_and_priority_orders_only_their_own(start):
    daemon = start("", "--workers", 1, "--fair-share", "true")
    ann, bob = owner(daemon, "ann"), owner(daemon, "bob")
    order = order_of(daemon, [(f"a{n}", [*ann, "--priority", 10 + n]) for n in range(3)] +
                     [(f"b{n}", bob) for n in range(3)])
    assert [name for name in order if name[0] == "a"] == ["a2", "a1", "a0"]
    assert "".join(name[0] for name in order) in ("ababab", "bababa")


def test_without_fair_share_owners_do_not_matter(start):
    daemon = start("", "--workers", 1)
    ann, bob = owner(daemon, "ann"), owner(daemon, "bob")
    assert order_of(daemon, [("a", ann), ("a", ann), ("b", bob), ("b", bob)]) == list("aabb")


def test_the_next_worker_goes_to_the_smallest_share_of_anything(start, gate, new_gate):
    daemon = start(LAB, "--workers", 4, "--fair-share", "true")
    ann, bob, last = owner(daemon, "ann"), owner(daemon, "bob"), new_gate()
    daemon.shell(gate.wait, *ann, "--gpus", 2)  # One worker of four, but every GPU.
    for _ in range(2):
        daemon.shell(gate.wait, *bob)
    daemon.shell(last.wait)
    hers, his = daemon.shell(gate.wait, *ann), daemon.shell(gate.wait, *bob)
    last.open()
    daemon.await_state(his, "RUNNING")
    assert daemon.state_of(hers) == "QUEUED"


def test_a_quota_bounds_each_owner_through_a_crash(start):
    daemon = start("", "--owner-quota", 2)
    ann, bob = owner(daemon, "ann"), owner(daemon, "bob")
    tasks = [daemon.shell("true", *ann, "--delay", "1h") for _ in range(2)]
    daemon.kill_server()
    assert "owner_quota of pool default (2)" in daemon.ctl("submit", *ann, "--", "true", status=3).err
    patient = daemon.background("run", *ann, "--wait-for-room", "--", "echo", "at last")
    daemon.await_open_calls(1)
    daemon.ctl("run", *bob, "--wait-for-room", "--", "true")
    daemon.ctl("cancel", tasks[0])
    assert patient.stdout.read() == b"at last\n"


def test_a_batch_larger_than_its_quota_gets_through(start):
    daemon = start("", "--owner-quota", 3, "--key-queue", 1)
    items = "".join(f"{n % 2}\n" for n in range(200))
    assert daemon.ctl("batch", "-", "-k", "--key", "{}", "--handler", "echo", input=items.encode()).out == items


def test_why_names_each_obstacle(start, gate):
    daemon = start(LAB + "pools.small = {workers = 1, queue = 2}", "--workers", 4, "--key-limit", 1)

    def check(task, obstacle, words, position=None):
        answer = eventually(lambda: (a := daemon.json("why", task))["obstacle"] == "OBSTACLE_" + obstacle and a)
        assert words in answer["explanation"] and words in daemon.ctl("why", task).out
        assert position is None or int(answer["position"]) == position

    holder = daemon.shell(gate.wait, "--gpus", 2, "--key", "\x1b[2Jk")
    check(holder, "UNSPECIFIED", "is running", 0)
    check(daemon.shell("true", "--after", holder), "DEPENDENCY", f"task {holder}", 0)
    check(daemon.shell("true", "--delay", "1h"), "TIME", "delay")
    check(keyed := daemon.shell("true", "--key", "\x1b[2Jk"), "KEY", "key_limit is 1")
    assert "\x1b" not in daemon.ctl("why", keyed).out + daemon.ctl("show", keyed).out
    check(daemon.shell("true", "--gpus", 1), "RESOURCE", "0 of 2 free")

    small = ("--pool", "small")
    daemon.shell(gate.wait, *small)
    early, urgent = daemon.shell("true", *small), daemon.shell("true", *small, "--priority", 1)
    check(urgent, "WORKER", "worker of pool small", 1)
    check(early, "WORKER", "worker of pool small", 2)
    check(daemon.shell("true", *small, "--delay", "1ms"), "ROOM", "room in the queue")
    daemon.ctl("pool", "pause", "small")
    check(early, "PAUSE", "paused", 2)

    daemon.ctl("node", "drain", daemon.json("node", "list")["name"])
    check(daemon.shell("true"), "NODE", "draining")
    daemon.ctl("cancel", early)
    check(early, "UNSPECIFIED", "cancelled", 0)
    daemon.ctl("why", 999, status=4)


def test_under_fair_share_the_position_is_among_the_owners_tasks(start, gate):
    daemon = start("", "--workers", 1, "--fair-share", "true")
    ann, bob = owner(daemon, "ann"), owner(daemon, "bob")
    tasks = [daemon.shell(gate.wait, *flags) for flags in (ann, ann, ann, bob)]
    assert [int(daemon.json("why", task)["position"]) for task in tasks] == [0, 1, 2, 1]


def test_the_simplest_use_shows_none_of_this(start, gate):
    daemon = start("resources.gpus = []")
    daemon.shell(gate.wait)
    assert {row.split()[0] for row in rows(daemon.ctl("stats").out) if row} == {"POOL", "default"}
    assert rows(daemon.ctl("list").out)[0] == "ID POOL STATE EXIT TIME WORK"


def test_show_stats_top_and_the_metrics_say_who_holds_what(start, gate):
    daemon = start(LAB + 'pools.elastic = {sizing = "auto", core = 1, max = 8}', "--workers", 4)
    ann = owner(daemon, "ann")
    task = daemon.running(f"echo started; {gate.wait}", *ann, "--gpus", 1, "--cpus", "0.5", "--key", "k", "--unique", "u")
    waiting = daemon.shell("true", *ann, "--delay", "1h", "--mem", "1MiB")
    daemon.shell(gate.wait)
    node = daemon.json("node", "list")["name"]
    assert {f"node {node}", "resources cpus=0.5 gpus=1 (device 0)", "key k", "unique u"} <= set(
        rows(daemon.ctl("show", task).out))
    assert "resources mem=1MiB" in rows(daemon.ctl("show", waiting).out)

    expected = {"gpus 1/2 default=1", "cpus 0.5/4 default=0.5", "default ann 50% 1 2 cpus=0.5 gpus=1",
                "default (admin) 25% 1 1", "POOL TARGET SIZE BECAUSE"}
    assert expected <= set(rows(daemon.ctl("stats").out))
    await_top(daemon, *expected, "ID POOL TRY TIME RUNNING")

    assert {f'poold_node_resource_capacity{{node="{node}",resource="gpus"}}': 2,
            f'poold_node_resource_used{{node="{node}",resource="gpus"}}': 1,
            f'poold_node_running_tasks{{node="{node}"}}': 2,
            f'poold_node_state{{node="{node}",state="ready"}}': 1,
            'poold_nodes{state="ready"}': 1, 'poold_nodes{state="lost"}': 0,
            'poold_pool_resource_used{pool="default",resource="cpus"}': 0.5,
            'poold_pool_target_workers{pool="elastic"}': daemon.pool("elastic")["target_size"],
            'poold_owner_running_tasks{pool="default",owner="ann"}': 1,
            'poold_owner_unfinished_tasks{pool="default",owner="ann"}': 2,
            'poold_owner_share{pool="default",owner="ann"}': 0.5}.items() <= metrics(daemon).items()


def test_with_a_node_they_say_what_runs_where(start_server, gate):
    server = start_server(LAB + 'kill_grace = "100ms"', "--node-timeout", "3s")
    node = server.add_node("far", "--slots", 3, "--node-label", "disk=ssd")
    task = server.running(f"echo started; {gate.wait}", "--require", "disk=ssd")
    assert {"node far", "requires disk=ssd"} <= set(rows(server.ctl("show", task).out))
    header, row = rows(server.ctl("list").out)
    assert header == "ID POOL STATE EXIT TIME NODE WORK" and " far echo started" in row
    assert any(row.startswith("far ready 1/3 default") and "disk=ssd" in row for row in rows(server.ctl("stats").out))
    await_top(server, "far ready 1/3", "ID POOL NODE TRY", f"{task} default far 1")
    assert metrics(server)['poold_node_slots{node="far"}'] == 3

    node.kill()
    eventually(lambda: metrics(server).get('poold_node_state{node="far",state="lost"}'))
    assert server.ctl("node", "remove", "far").out == "removed node far\n"
    assert metrics(server)['poold_nodes{state="lost"}'] == 0


def test_the_servers_own_machine_can_be_drained(daemon, gate):
    (node,) = map(json.loads, daemon.ctl("--json", "node", "list").out.splitlines())
    name = node["name"]
    assert node["server"] and rows(daemon.ctl("node", "list").out)[1].startswith(f"{name} ready")
    daemon.running(f"echo started; {gate.wait}")
    drain = daemon.background("--json", "node", "drain", name, "--wait")
    eventually(lambda: daemon.json("node", "list")["state"] == "NODE_STATE_DRAINING")
    held = daemon.shell("true")
    daemon.ctl("restart")
    assert drain.poll() is None
    gate.open()
    assert json.loads(drain.stdout.read())["node"]["state"] == "NODE_STATE_DRAINED"
    assert daemon.state_of(held) == "QUEUED"
    daemon.ctl("node", "resume", name)
    daemon.wait(held)

    daemon.ctl("node", "remove", name, status=1)
    limited = owner(daemon, "limited", "admin", "--pool", "default")
    daemon.ctl(*limited, "node", "list")
    for verb in ("drain", "resume", "remove"):
        daemon.ctl("node", verb, "nowhere", status=4)
        daemon.ctl(*limited, "node", verb, name, status=6)
