import type { Pool } from "poold/pool_pb";
import { count, sum } from "../lib/format";
import { tasksLink } from "../lib/route";
import { failedStates } from "../tasks/states";
import { Figure } from "../ui/layout";
import { statsOf } from "./state";

/** The tasks of some pools, by state. Each figure leads to its list. */
export function TaskFigures({ pools, filter }: { pools: Pool[]; filter?: { pool: string } }) {
  const stats = pools.map(statsOf);
  const stored = stats.flatMap(({ stored }) => stored ?? []);
  const failed = sum(stored.flatMap((s) => [s.failedCount, s.timedOutCount, s.interruptedCount]));
  const figure = (label: string, state: string, total: number, tone?: string) => (
    <Figure label={label} href={tasksLink({ ...filter, state })} tone={tone}>
      {count(total)}
    </Figure>
  );
  return (
    <div class="figures">
      {figure("Running", "running", sum(stats.map((s) => s.activeCount)))}
      {figure("Queued", "queued", sum(stats.map((s) => s.queuedCount)))}
      {figure("Waiting", "waiting", sum(stats.map((s) => s.waitingCount)))}
      {figure("Succeeded", "succeeded", sum(stored.map((s) => s.succeededCount)))}
      {figure("Failed", failedStates, failed, failed ? "bad" : undefined)}
    </div>
  );
}
