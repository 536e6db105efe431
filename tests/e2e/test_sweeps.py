"""Batches over parameters, and what any batch can report."""

import csv
import json
import signal

import pytest

from harness import eventually


def planned(daemon, *args, **options):
    lines = daemon.ctl("--json", "batch", "--dry-run", *args, **options).out.splitlines()
    return [json.loads(line) for line in lines]


def arguments(daemon, *args, **options):
    return [spec["command"]["argv"][1:] for spec in planned(daemon, *args, **options)]


def results(daemon):
    with open(daemon.folder / "results.csv", newline="") as file:
        return list(csv.DictReader(file))


def test_every_combination_runs_and_is_named(daemon):
    done = daemon.ctl("--json", "batch", "-k", "--over", "a=1,2", "--over", "b=x,y,z", "--", "echo", "{a}{b}")
    printed = [json.loads(line) for line in done.out.splitlines()]
    assert [result["parameters"] for result in printed] == [{"a": a, "b": b} for a in "12" for b in "xyz"]
    assert [result["item"] for result in printed] == [task["spec"]["name"] for task in daemon.tasks()]
    assert (printed[1]["item"], daemon.logs(printed[1]["id"])) == ("a=1 b=y", "1y\n")
    assert daemon.json("batch", "-", input=b"echo line\n")["item"] == "echo line"


def test_a_dry_run_needs_no_daemon(prepare):
    daemon = prepare()
    assert daemon.ctl("batch", "--dry-run", "-", "--", "gzip", input=b"a b\nc\n").out == "gzip 'a b'\ngzip c\n"
    assert daemon.ctl("batch", "--dry-run", "--over", "n=1", "--env", "N={n}", "--", "make").out == "N=1 make\n"


def test_where_the_values_go(prepare):
    daemon = prepare()
    over = ("--over", "a={b}", "--over", "b=2")
    assert arguments(daemon, *over, "--", "p", "{A}-{b}", "{{a}}", "${HOME}", '{"k":{b}}', "{{.Id}}") == [
        ["{b}-2", "{a}", "${HOME}", '{"k":2}', "{{.Id}}"]]
    assert arguments(daemon, *over, "--", "p") == [["{b}", "2"]]
    (spec,) = planned(daemon, *over, "--name", "run-{b}", "--key", "{b}", "--label", "b={b}", "--", "p")
    assert (spec["name"], spec["key"], spec["labels"]["b"]) == ("run-2", "2", "2")
    assert len(planned(daemon, "--over", "a=" + "é" * 300, "--", "p")[0]["name"].encode()) <= 256
    assert arguments(daemon, "-", "--", "p", "{a}", input=b"line") == [["{a}", "line"]]


def test_a_value_is_never_code(daemon):
    value = "$(touch hacked); 'x\" *"
    over = ("batch", "--over", f"v={value}")
    assert daemon.ctl(*over, "--", "printf", "<%s>", "{v}").out == f"<{value}>"
    assert daemon.ctl(*over, "--env", "v={v}", "--shell", 'printf "<%s>" "$1" "${v}"').out == f"<{value}>" * 2
    assert json.loads(daemon.ctl(*over, "--handler", "echo").out) == {"v": value}
    for command in (("--shell", "echo {v}"), ("--", "bash", "-ec", "echo {v}"), ("--", "sh", "-c")):
        assert "as code" in daemon.ctl(*over, *command, status=2).err
    assert not (daemon.folder / "hacked").exists()


@pytest.mark.parametrize("args, says", [
    ("--over a=1 -- echo {b}", "no parameter {b}, only {a}"), ("--over a=1 --key {b} -- echo", "{b}"),
    ("--over a=1 --over A=2 -- echo", "two parameters"), ("--over a -- echo", "NAME=A,B,C"),
    ("--over 1=a -- echo", "not a name"), ("--over a=1", "what to run"), ("- --over a=1 -- echo", "FILE"),
    ("-- echo", "FILE"), ("--over a=1 --over b=1 -- echo {}", "no parameter {}"),
    ("--over a=1 --detach --results r -- echo", "--detach"), ("poold.toml --results poold.toml", "overwrite"),
    (" ".join(f"--over p{n}=1,2" for n in range(70)) + " -- echo", "at most")])
def test_a_mistake_is_refused_by_name(prepare, args, says):
    assert says in prepare().ctl("batch", "--dry-run", *args.split(), status=2).err


def test_a_placeholder_of_another_tool_gets_a_warning(prepare):
    daemon = prepare()
    for source in (("--over", "a=1"), ("-",)):
        assert "{1} is not a placeholder" in daemon.ctl("batch", "--dry-run", *source, "--", "echo", "{1}").err
    assert daemon.ctl("batch", "--dry-run", "--over", "a=1", "--shell", "echo ${1}").err == ""


CLEAN = 'name,size\n"a, b",1.5\n"5"" disk",2\n'


@pytest.mark.parametrize("text", [
    CLEAN, CLEAN.strip(), "\ufeff" + CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"),
    'name;size\na, b;1.5\n5" disk;2\n', 'name\tsize\na, b\t1.5\n"5"" disk"\t2\n', "sep=,\n" + CLEAN,
    "Runs, October\n\n" + CLEAN, "Runs,\n,\n" + CLEAN.replace("\n", "\n,\n\n"), CLEAN.replace("\n", ",,\n"),
    ' NAME , Size \n "a, b" , 1.5\n5" disk, 2\n', ',size,name\n0,1.5,"a, b"\n1,2,"5"" disk"\n',
    CLEAN.replace("1.5\n", "1.5\nname,size\n")])
def test_a_table_as_people_save_it(prepare, text):
    assert arguments(prepare(), "--table", "-", "--", "p", "{name}", "{size}", input=text.encode()) == [
        ["a, b", "1.5"], ['5" disk', "2"]]


def test_a_gap_in_a_table_gets_a_warning(prepare):
    done = prepare().ctl("batch", "--dry-run", "--table", "-", "--", "p", "{a}", input=b"a,b\n1,\n,kg\n")
    assert done.out == "p 1\np ''\n" and "line 3 of the table has nothing for {a}" in done.err


def test_what_could_be_a_slip_is_pointed_out(prepare):
    daemon = prepare()
    assert "header: liver, 12" in daemon.ctl("batch", "--dry-run", "--table", "-", "--", "p", input=b"liver,12\nskin,7\n").err
    daemon.ctl("batch", "--dry-run", "--over", "lr=1", "--shell", "echo {rl}", status=2)
    assert planned(daemon, "--over", "a=d1", "--cwd", "/{a}", "--", "pwd")[0]["command"]["cwd"] == "/d1"


def test_a_table_without_placeholders_or_with_one_column(prepare):
    daemon = prepare()
    assert arguments(daemon, "--table", "-", "--over", "c=3", "--", "p", input=b"Title\na;b\n1,5;2\n") == [["1,5", "2", "3"]]
    assert arguments(daemon, "--table", "-", "--", "p", "{the id}", input=b'Title\nthe id\n"x\ny"\n') == [["x\ny"]]


@pytest.mark.parametrize("data, says", [
    (CLEAN.encode("utf-16"), "UTF-16"), (b"name,size\n\xe9,1\n", "line 2 is not UTF-8"), (b"PK\3\4\0", "save it as CSV"),
    (b"", "empty"), (b"name,size\n", "no rows"), (b"name,size\na,1\n\nb,1,5\n", "line 4 has 3 cells"),
    (b"name,size\na,1\nTotal\n", "line 3 has 1 cell"), (b'name,size\na,1\nb,"2\nc,3\n', "line 3 is never closed"),
    (b"name,size,size\na,1,2\n", "two parameters"), (b"name,sise\na,1\n", "only {name}, {sise}"),
    (b"name,size" + b",x" * 1000 + b"\n", "1000 columns"), (b"x" * (17 << 20), "larger than")], ids=lambda value: str(value)[:20])
def test_a_bad_table_is_refused_by_its_cause(prepare, data, says):
    done = prepare().ctl("batch", "--dry-run", "--table", "-", "--", "p", "{name}", "{size}", input=data, status=2)
    assert says in done.err and done.out == ""


def test_each_line_is_tagged(daemon):
    done = daemon.ctl("batch", "-k", "--tag", "--over", "n=2,9000", "--shell", 'seq "$1"; printf end; echo oh >&2')
    assert done.out == "".join(f"n={n}\t{line}\n" for n in (2, 9000) for line in [*range(1, n + 1), "end"])
    assert done.err.startswith("n=2\toh\nn=9000\toh\n")


def test_the_results_table(daemon):
    script = 'seq 30000; echo "$1"; echo; test "$1" != bad || { echo why >&2; exit 3; }'
    daemon.ctl("batch", "-q", "--results", "results.csv", "--over", "state==1+1,bad,-5", "--shell", script, status=1)
    rows = results(daemon)
    assert [(row["state"], row["poold_state"], row["exit_code"], row["last_line"]) for row in rows] == [
        ("'=1+1", "succeeded", "0", "'=1+1"), ("bad", "failed", "3", "why"), ("-5", "succeeded", "0", "-5")]
    assert all(float(row["seconds"]) > 0 for row in rows) and [int(row["task"]) for row in rows] == daemon.ids()
    daemon.ctl("batch", "--results", "results.csv", "-", "--", "echo", input=b"a\n\xff\nb\n", status=1)
    assert [row["state"] for row in results(daemon)] == ["succeeded", "not_submitted", "succeeded"]


@pytest.mark.parametrize("order", [(), ("--keep-order",)])
def test_a_halt_cancels_what_has_not_started_and_waits_for_the_rest(start, gate, order):
    daemon = start("", "--core", 2, "--queue", 10)
    lines = [f"{gate.wait}; echo slow", "false", "false", *[gate.wait] * 50]
    (daemon.folder / "lines").write_text("\n".join(lines))
    batch = daemon.background("batch", "lines", *order, "--halt-after", 2, "--results", "results.csv", "--then", "echo told")
    eventually(lambda: daemon.count("cancelled_count") > 0 and daemon.count("queued_count") == 0)
    gate.open()
    out, err = batch.communicate()
    assert (batch.returncode, out) == (1, b"slow\ntold\n") and b"halted after 2 failures" in err
    states = [row["state"] for row in results(daemon)]
    assert states[:3] == ["succeeded", "failed", "failed"] and states.count("succeeded") <= 2 and "cancelled" in states


def test_then_runs_once_after_a_detached_batch_and_a_crash(daemon, gate):
    sweep = ("batch", "--detach", "--request-id", "r", "--over", "code=0,1", "--then", 'echo "$POOLD_BATCH" >> told',
             "--shell", f'{gate.wait}; exit "$1"')
    assert daemon.ctl(*sweep).out == daemon.ctl(*sweep).out == "batch=r\n"
    daemon.kill_server()
    (then,) = daemon.ids("--label", "then=r")
    assert daemon.state_of(then) == "WAITING"
    gate.open()
    daemon.wait(then)
    assert (daemon.folder / "told").read_text() == "batch=r\n"


@pytest.mark.parametrize("options", [(), ("--results", "results.csv")])
def test_then_outlasts_an_interrupt(daemon, gate, options):
    batch = daemon.background("batch", "--over", "n=1,2", *options, "--then", "true", "--shell", gate.wait)
    eventually(lambda: daemon.count("active_count") == 2)
    batch.send_signal(signal.SIGINT)
    assert batch.wait() == 1
    assert not options or [row["state"] for row in results(daemon)] == ["unfinished"] * 2
    gate.open()
    daemon.wait(3)


def test_then_gets_no_option_that_names_a_parameter(daemon, folder):
    (folder / "run-1").mkdir()
    report = 'echo "$PWD" "${N-unset}" "$SAME"'
    done = daemon.ctl("batch", "--over", "n=1", "--cwd", "run-{n}", "--env", "N={n}", "--env", "SAME={{n}}",
                      "--then", report, "--shell", report)
    assert done.out.splitlines() == [f"{folder}/run-1 1 {{n}}", f"{folder} unset {{n}}"]


def test_then_follows_more_tasks_than_one_can_depend_on(start):
    daemon = start("[limits]\nmax_dependencies = 1000")
    done = daemon.ctl("batch", "-", "--handler", "echo", "--then", "echo told; exit 4", input=b"x\n" * 2500, status=1)
    assert done.out == "x\n" * 2500 + "told\n" and "--then: task" in done.err
