// A task's parts, as lists and pages show them.
import type { Task, TaskSpec } from "poold/task_pb";
import { duration, pairs, printable, seconds } from "../lib/format";
import { linkTo, tasksLink } from "../lib/route";
import { Elapsed } from "../ui/time";
import { ended } from "./states";

const quoted = (argument: string) =>
  /^[\w@%+=:,./-]+$/.test(argument) ? argument : `'${argument.replaceAll("'", `'\\''`)}'`;

/** Its command line, or its handler. */
export function workOf(spec?: TaskSpec) {
  switch (spec?.work.case) {
    case "command":
      return printable(spec.work.value.shell || spec.work.value.argv.map(quoted).join(" "));
    case "call":
      return printable(spec.work.value.handler || (spec.work.value.worker?.argv ?? []).map(quoted).join(" "));
    default:
      return "";
  }
}

export const nameOf = (task: Task) => printable(task.spec?.name ?? "");

export function Labels({ task }: { task: Task }) {
  return (
    <>
      {pairs(task.spec?.labels ?? {}).map((label) => {
        const batch = /^batch=(.+)/s.exec(label)?.[1];
        return (
          <a class="chip" href={batch ? linkTo("batches", batch) : tasksLink({ label })}>
            {printable(label)}
          </a>
        );
      })}
    </>
  );
}

/** Of its latest attempt. */
export function RunTime({ task }: { task: Task }) {
  const attempt = task.attempts.at(-1);
  if (!attempt?.startTime) return <span class="faint">–</span>;
  if (!ended.includes(attempt.state)) return <Elapsed since={attempt.startTime} />;
  return <>{duration(seconds(attempt.runTime))}</>;
}
