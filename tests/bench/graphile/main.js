// main.js work|add|add-slowly URL COUNT: graphile-worker at the fast settings of its manual.
// Times are seconds on CLOCK_MONOTONIC, which every process of the machine shares.

import assert from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { Logger, makeWorkerUtils, run } from "graphile-worker";

const [role, connectionString, countText] = process.argv.slice(2);
const count = Number(countText);
const TEXT = "sixteen bytes...";
const JOBS_PER_CALL = 1000;
const IDLE_MS = 10;

const now = () => Number(process.hrtime.bigint()) / 1e9;
const logger = new Logger(() => (level, message) => level === "error" && console.error(message));
const worker = {
  connectionString,
  concurrentJobs: 24,
  maxPoolSize: 25,
  localQueue: { size: 500 },
  completeJobBatchDelay: 0,
  failJobBatchDelay: 0,
};
const utils = await makeWorkerUtils({ connectionString, logger });

// Prints "ready". Once every job has run and its completion is stored, it prints the time, and how
// long each job of add-slowly took to start.
async function work() {
  const seen = new Set();
  const waits = [];
  let onAllSeen;
  const allSeen = new Promise((resolve) => (onAllSeen = resolve));
  function echo(payload, { job }) {
    if (payload.sent) waits.push(now() - payload.sent);
    assert.equal(payload.text, TEXT);
    if (seen.add(job.id).size === count) onAllSeen();
  }
  const runner = await run({ preset: { worker }, taskList: { echo }, logger, crontab: "" });
  const hasJobs = async () =>
    (await utils.withPgClient((client) => client.query("SELECT FROM graphile_worker._private_jobs LIMIT 1"))).rowCount > 0;
  await hasJobs();
  console.log("ready");
  await allSeen;
  while (await hasJobs()) await sleep(1);
  console.log(now(), waits.join(" "));
  await runner.stop();
}

// Prints when it began.
async function add() {
  await utils.withPgClient((client) => client.query("SELECT"));
  const jobs = Array(JOBS_PER_CALL).fill({ identifier: "echo", payload: { text: TEXT } });
  console.log(now());
  for (let left = count; left > 0; left -= JOBS_PER_CALL) await utils.addJobs(jobs.slice(0, left));
}

async function addSlowly() {
  for (let added = 0; added < count; ++added) {
    await sleep(IDLE_MS);
    await utils.addJob("echo", { text: TEXT, sent: now() });
  }
}

await { work, add, "add-slowly": addSlowly }[role]();
await utils.release();
