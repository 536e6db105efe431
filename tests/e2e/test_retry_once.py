"""A retry that is repeated, or races with another, renews each task once."""

import os

import pytest

from api import echo, task_service
from harness import eventually

LABELS = {"night": "1"}
CHAIN = 20_000 if "POOLD_SLOW_TESTS" in os.environ else 2000
HOUR = {"seconds": 3600}


def renewed(daemon):
    return sorted(int(made["retry_of"]) for made in daemon.tasks() if made["retry_of"] != "0")


@pytest.mark.parametrize("by", ["ids", "label"])
def test_a_retry_of_a_chain_that_a_new_server_cut_short(start, bounce, by):
    daemon = start("pools.full.queue = 0")
    api, count, middle = daemon.api(), CHAIN, CHAIN // 2
    # Ids start at 1. Task `middle` is outside the chain, and its renewal has to wait for room.
    specs = [echo(labels=LABELS, after=[made - 1 - (made == middle + 1)]) for made in range(1, count + 1)]
    specs[0], specs[middle - 1] = echo(labels=LABELS, delay=HOUR), echo(labels=LABELS, delay=HOUR, pool="full")
    answers = api.tasks.SubmitTasks(task_service.SubmitTasksRequest(specs=[spec]) for spec in specs)
    assert [receipt.id for answer in answers for receipt in answer.receipts] == list(range(1, count + 1))
    daemon.ctl("cancel", 1, middle)
    daemon.wait(count, "CANCELLED")
    for pool in ("default", "full"):
        daemon.ctl("pool", "pause", pool)

    selection = [1, middle] if by == "ids" else ["--label", "night=1"]
    cut_short = daemon.background("retry", *selection)
    eventually(lambda: len(renewed(daemon)) == middle - 1)
    bounce(daemon)
    assert cut_short.communicate()[1] and cut_short.returncode != 0
    daemon.ctl("pool", "resume", "full")
    daemon.ctl("retry", *selection)
    assert renewed(daemon) == list(range(1, count + 1))
    assert daemon.count("waiting_count") == count - 2  # The chain is whole, behind its paused head.
    daemon.ctl("pool", "resume", "default")
    assert daemon.ctl("wait", "--label", "night=1").out.endswith(f"{count} succeeded, {count} were retried\n")


@pytest.mark.parametrize("durable", ["true", "false"])
def test_retries_at_once(start, durable):
    daemon = start("", "--durable", durable)
    daemon.ctl("pool", "pause", "default")
    api = daemon.api()
    ids = api.submit_all([echo(labels=LABELS)] * 3000)
    daemon.ctl("cancel", "--all")
    request = task_service.RetryTasksRequest(filter={"labels": LABELS})
    answers = [call.result() for call in [api.tasks.RetryTasks.future(request) for _ in range(3)]]
    assert sorted(renewal.retry_of for answer in answers for renewal in answer.renewals) == ids
    assert not api.tasks.RetryTasks(request).renewals
    assert renewed(daemon) == ids
