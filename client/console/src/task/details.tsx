import type { Task } from "poold/task_pb";
import { ownerName } from "../api/caller";
import { amount, dateTime, exactDuration, pairs, printable, seconds, size } from "../lib/format";
import { linkTo, tasksLink } from "../lib/route";
import { Labels, workOf } from "../tasks/describe";
import { Facts, Panel } from "../ui/layout";

const longestData = 16 << 10;

/** The start of a payload, input or result. */
function preview(data?: Uint8Array) {
  if (!data?.length) return undefined;
  const text = printable(new TextDecoder().decode(data.subarray(0, longestData)));
  return (
    <pre tabIndex={0}>{data.length > longestData ? `${text}… (${size(data.length)} in all)` : text}</pre>
  );
}

export function Details({ task }: { task: Task }) {
  const spec = task.spec!;
  const command = spec.work.case === "command" ? spec.work.value : undefined;
  const call = spec.work.case === "call" ? spec.work.value : undefined;
  const resources = Object.entries(spec.resources).map(([name, value]) => `${name} ${amount(name, value)}`);
  return (
    <Panel title="Details">
      <Facts
        facts={{
          [command ? "Command" : "Handler"]: <pre tabIndex={0}>{workOf(spec)}</pre>,
          Payload: preview(call?.payload),
          Input: preview(command?.input),
          Result: preview(task.result),
          Labels: pairs(spec.labels).length > 0 && <Labels task={task} />,
        }}
      />
      <div class="paired">
        <Facts
          facts={{
            Pool: <a href={linkTo("pools", task.pool)}>{task.pool}</a>,
            Owner: <a href={tasksLink({ owner: task.owner })}>{ownerName(task.owner)}</a>,
            Submitted: task.submitTime && dateTime(task.submitTime),
            Due: task.dueTime && dateTime(task.dueTime),
            Ended: task.endTime && dateTime(task.endTime),
            "Exit code": task.exitCode?.toString(),
            "Retry of": task.retryOf > 0 && <a href={linkTo("tasks", task.retryOf)}>task {task.retryOf}</a>,
            Priority: spec.priority,
            Timeout: seconds(spec.timeout) > 0 && exactDuration(seconds(spec.timeout)),
            Retries: spec.retries,
            Resources: resources.join(", "),
            Requires: printable(pairs(spec.require).join(", ")),
            Key: printable(spec.key),
            Directory: printable(command?.cwd ?? ""),
          }}
        />
      </div>
    </Panel>
  );
}
