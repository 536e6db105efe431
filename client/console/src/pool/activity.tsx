import type { ActivityPeriod } from "poold/activity_service_pb";
import { useState } from "preact/hooks";
import { api } from "../api/clients";
import { type Change, lastChange } from "../api/feed";
import { useQuery } from "../api/query";
import { compact, count, duration, seconds, sum } from "../lib/format";
import { Chart } from "../ui/chart";
import { Choice } from "../ui/choice";
import { Loaded, Panel } from "../ui/layout";
import { statsOf } from "./state";

export const hour = 3600;

/** It differs once there is more to count, or a new minute has begun. */
function versionOf(pool: string, change?: Change) {
  const all = (change?.pools ?? []).filter(({ name }) => !pool || name === pool).map(statsOf);
  const totals = all.flatMap((stats) => [
    stats.taskCount,
    stats.completedTaskCount,
    stats.rejectedCount,
    stats.cancelledCount,
    stats.discardedCount,
  ]);
  return [Math.floor(Date.now() / 60_000), ...totals].join();
}

/** Of one pool, or with "" of all. */
export function useActivity(pool: string, span: number) {
  return useQuery(
    `${pool}/${span}`,
    async (options) => ({
      version: versionOf(pool, lastChange.value),
      ...(await api.activity.getActivity({ pool, span: { seconds: BigInt(span) } }, options)),
    }),
    (change, { version }) => versionOf(pool, change) !== version,
  );
}

export function ActivityPanel({ pool }: { pool: string }) {
  const [span, setSpan] = useState(hour);
  const activity = useActivity(pool, span);
  const spans: [string, number][] = [
    ["Hour", hour],
    ["Day", 24 * hour],
  ];
  return (
    <Panel title="Activity" actions={<Choice label="Span" options={spans} value={span} onChange={setSpan} />}>
      <div class="charts">
        <Loaded query={activity}>
          {({ periods, step }) => <Charts periods={periods} step={duration(seconds(step))} />}
        </Loaded>
      </div>
    </Panel>
  );
}

function Charts({ periods, step }: { periods: ActivityPeriod[]; step: string }) {
  const times = periods.map(({ startTime }) => Number(startTime?.seconds));
  const bars = (values: number[]) =>
    ({ kind: "bars", times, values, format: compact, summary: `${count(sum(values))} in all` }) as const;
  const waits = periods.map(({ meanQueueWait }) => (meanQueueWait ? seconds(meanQueueWait) : null));
  const lastWait = waits.findLast((wait) => wait !== null);
  return (
    <>
      <Chart
        title={`Succeeded per ${step}`}
        tone="good"
        {...bars(periods.map((p) => Number(p.succeededCount)))}
      />
      <Chart title={`Failed per ${step}`} tone="bad" {...bars(periods.map((p) => Number(p.failedCount)))} />
      <Chart
        title="Mean queue wait"
        tone="busy"
        kind="line"
        times={times}
        values={waits}
        format={duration}
        summary={lastWait === undefined ? "no attempts" : `${duration(lastWait)} lately`}
      />
    </>
  );
}
