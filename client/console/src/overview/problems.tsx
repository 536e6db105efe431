// Whatever is unhealthy, the worst first.
import { NodeState } from "poold/node_service_pb";
import type { Pool } from "poold/pool_pb";
import { ScheduleState } from "poold/schedule_service_pb";
import { useHealth } from "../api/caller";
import { capitalized, plural, printable, sum, word } from "../lib/format";
import { linkTo, tasksLink } from "../lib/route";
import { useNodes } from "../nodes/screen";
import { hour, useActivity } from "../pool/activity";
import { policyWord, stateWord, statsOf } from "../pool/state";
import { useSchedules } from "../schedules/screen";

interface Problem {
  tone: "bad" | "warn";
  text: string;
  href?: string;
}

const mostShown = 6;

export function problemOf(pool: Pool): Problem | undefined {
  const href = linkTo("pools", pool.name);
  const queued = plural(statsOf(pool).queuedCount, "task");
  switch (stateWord(pool)) {
    case "running":
    case "idle":
      return undefined;
    case "saturated":
      return { tone: "bad", href, text: `Pool ${pool.name} is saturated: its policy is ${policyWord(pool)}` };
    case "paused":
      return { tone: "warn", href, text: `Pool ${pool.name} is paused, with ${queued} queued` };
    default:
      return { tone: "warn", href, text: `Pool ${pool.name} is shut down, and refuses new tasks` };
  }
}

function useProblems(pools: Pool[]) {
  const health = useHealth();
  const nodes = useNodes().data ?? [];
  const schedules = useSchedules().data ?? [];
  const failures = sum(useActivity("", hour).data?.periods.map(({ failedCount }) => failedCount) ?? []);

  const problems: Problem[] = [];
  const add = (tone: Problem["tone"], text: string, href?: string) => problems.push({ tone, text, href });
  if (health?.reason) add("bad", `The daemon is not serving: ${health.reason}`);
  for (const { name, state } of nodes) {
    const isAway = state === NodeState.UNREACHABLE || state === NodeState.LOST;
    if (isAway) add("bad", `Node ${name} is ${word(NodeState, state)}`, "#/nodes");
  }
  problems.push(...pools.flatMap((pool) => problemOf(pool) ?? []));
  for (const warning of health?.warnings ?? []) add("warn", capitalized(warning));
  for (const { name, state, reason } of schedules) {
    if (state === ScheduleState.STOPPED)
      add("warn", `Schedule ${name} has stopped: ${reason}`, "#/schedules");
  }
  if (failures > 0) {
    add(
      "warn",
      `${plural(failures, "task")} failed in the last hour`,
      tasksLink({ view: "failures", since: "1h" }),
    );
  }
  return problems.sort((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad"));
}

export function Problems({ pools }: { pools: Pool[] }) {
  const problems = useProblems(pools);
  if (problems.length === 0) return null;
  const item = ({ tone, text, href }: Problem) => (
    <a class="problem" data-tone={tone} href={href}>
      {printable(text)}
    </a>
  );
  return (
    <section class="panel problems" aria-label="Problems">
      {problems.slice(0, mostShown).map(item)}
      {problems.length > mostShown && (
        <details>
          <summary>{problems.length - mostShown} more</summary>
          {problems.slice(mostShown).map(item)}
        </details>
      )}
    </section>
  );
}
