import { timestampMs } from "@bufbuild/protobuf/wkt";
import { type Attempt, type Task, TaskState } from "poold/task_pb";
import { duration, printable, seconds, size } from "../lib/format";
import { stateName } from "../tasks/states";
import { Badge, toneOf } from "../ui/badge";
import { Panel } from "../ui/layout";
import { percent } from "../ui/meter";
import { Table } from "../ui/table";
import { useNow } from "../ui/time";

interface Props {
  task: Task;
  /** The attempt whose output is shown, from 1. */
  shown: number;
  onShow?: (attempt: number) => void;
}

/** In milliseconds. */
function timesOf(attempt: Attempt, now: number) {
  const start = attempt.startTime ? timestampMs(attempt.startTime) : now;
  const end = attempt.state === TaskState.RUNNING ? now : start + 1000 * seconds(attempt.runTime);
  return { queued: start - 1000 * seconds(attempt.queueWait), start, end };
}

export function Attempts({ task, shown, onShow }: Props) {
  const now = useNow();
  const rows = task.attempts.map((attempt, index) => ({
    attempt,
    number: index + 1,
    ...timesOf(attempt, now),
  }));
  const origin = rows[0]?.queued ?? now;
  const span = (rows.at(-1)?.end ?? now) - origin;
  const stretch = (from: number, to: number, tone: string, what: string) => (
    <span
      data-tone={tone}
      title={`${what} ${duration((to - from) / 1000)}`}
      style={{ left: percent(from - origin, span), width: percent(to - from, span) }}
    />
  );
  return (
    <Panel title="Attempts">
      <Table
        rows={rows}
        keyOf={({ number }) => `${number}`}
        columns={[
          {
            title: "#",
            cell: ({ number }) =>
              onShow && rows.length > 1 ? (
                <button
                  class="small"
                  aria-label={`Output of attempt ${number}`}
                  aria-pressed={number === shown}
                  onClick={() => onShow(number)}
                >
                  {number}
                </button>
              ) : (
                number
              ),
          },
          { title: "State", cell: ({ attempt }) => <Badge state={stateName(attempt.state)} /> },
          {
            title: `Timeline of ${duration(span / 1000)}`,
            class: "wide",
            cell: ({ attempt, queued, start, end }) => (
              <div class="timeline">
                {stretch(queued, start, "idle", "Queued for")}
                {stretch(start, end, toneOf(stateName(attempt.state)), "Ran for")}
              </div>
            ),
          },
          {
            title: "Queued",
            class: "number minor",
            cell: ({ attempt }) => duration(seconds(attempt.queueWait)),
          },
          { title: "Ran", class: "number", cell: ({ start, end }) => duration((end - start) / 1000) },
          {
            title: "CPU",
            class: "number",
            cell: ({ attempt: { cpuTime } }) => (cpuTime ? duration(seconds(cpuTime)) : "–"),
          },
          {
            title: "Memory",
            class: "number",
            cell: ({ attempt: { peakMemoryBytes: peak } }) => (peak ? size(peak) : "–"),
          },
          { title: "Node", class: "minor dim", cell: ({ attempt }) => attempt.node },
          { title: "Reason", class: "minor dim capped", cell: ({ attempt }) => printable(attempt.reason) },
        ]}
      />
    </Panel>
  );
}
