"""examples/worker.js, under the real Node.js."""

import base64

from harness import ROOT, eventually

PROGRAM = """
require("%s/examples/worker.js").serve(async (payload, call) => {
  if (call.attempt === 1) throw Object.assign(new Error("busy"), { retryAfterMs: 1 });
  if (String(payload) !== "stay") return `attempt ${call.attempt} of task ${call.id}`;
  call.progress(1, 4, "staying");
  await new Promise(() => {});
});
""" % ROOT


def test_the_example_answers_and_fails_for_good(start):
    daemon = start(f'handlers.js.worker = ["node", "{ROOT}/examples/worker.js"]')
    assert daemon.ctl("run", "--handler", "js", "--payload", "grüße  welt").out == "GRÜSSE WELT"
    assert daemon.ctl("batch", "--handler", "js", "-", input=b"x" * 500_000 + b"\n").out == "X" * 500_000 + "\n"
    failed = daemon.wait(daemon.submit("--handler", "js", "--retries", 3), "FAILED")
    assert (failed["attempt"], failed["reason"]) == (1, "Error: there are no words")
    assert b"worker.js" in base64.b64decode(failed["result"])


def test_its_loop_serves_another_function(start, folder):
    (folder / "program.js").write_text(PROGRAM)
    daemon = start('handlers.js.worker = ["node", "program.js"]')
    options = ["--handler", "js", "--retries", 1, "--retry-backoff", "1h"]
    assert daemon.ctl("run", *options).out == "attempt 2 of task 1"
    staying = daemon.submit(*options, "--payload", "stay")
    assert eventually(lambda: daemon.show(staying).get("progress")) == {"done": "1", "total": "4", "message": "staying"}
    daemon.ctl("cancel", staying)
    daemon.wait(staying, "CANCELLED")
