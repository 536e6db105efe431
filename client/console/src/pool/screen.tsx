import type { Percentiles, Pool } from "poold/pool_pb";
import { ownerName, useCaller } from "../api/caller";
import { usePools } from "../api/feed";
import { count, duration, printable, seconds } from "../lib/format";
import { tasksLink } from "../lib/route";
import { Badge } from "../ui/badge";
import { Empty, Facts, Heading, Panel } from "../ui/layout";
import { Table } from "../ui/table";
import { PoolActions } from "./actions";
import { ActivityPanel } from "./activity";
import { TaskFigures } from "./figures";
import { Gauges } from "./gauges";
import { settings } from "./setting-list";
import { stateWord, statsOf } from "./state";

export function PoolScreen({ name }: { name: string }) {
  const { isAdmin } = useCaller();
  const pool = usePools().find((each) => each.name === name);
  if (!pool) {
    return (
      <Empty title={`There is no pool named ${printable(name)}`}>
        The <a href="#/">overview</a> has those that you may see.
      </Empty>
    );
  }
  const stats = statsOf(pool);
  return (
    <>
      <Heading title={name} beside={<Badge state={stateWord(pool)} />}>
        {isAdmin && <PoolActions pool={pool} />}
      </Heading>
      <TaskFigures pools={[pool]} filter={{ pool: name }} />
      <div class="columns">
        <Panel title="Admission">
          <Gauges pool={pool} />
          <Facts
            facts={{
              "Chosen size": pool.sizeReason && `${pool.targetSize}: ${pool.sizeReason}`,
              "Queue wait": percentiles(stats.queueWait),
              "Run time": percentiles(stats.runTime),
              Rejected: `${count(stats.rejectedCount)} since the server started`,
            }}
          />
        </Panel>
        <Panel title="Settings">
          <div class="paired">
            <Facts
              facts={Object.fromEntries(settings.map(({ label, show }) => [label, show(pool.config!)]))}
            />
          </div>
        </Panel>
      </div>
      <ActivityPanel pool={name} />
      {stats.owners.length > 0 && <Owners pool={pool} />}
    </>
  );
}

function percentiles(of?: Percentiles) {
  return (
    of &&
    seconds(of.p99) > 0 &&
    (["p50", "p90", "p99"] as const).map((p) => `${p} ${duration(seconds(of[p]))}`).join(" · ")
  );
}

function Owners({ pool }: { pool: Pool }) {
  return (
    <Panel title="Owners">
      <Table
        rows={statsOf(pool).owners}
        keyOf={({ owner }) => owner}
        columns={[
          {
            title: "Owner",
            class: "wide",
            cell: ({ owner }) => <a href={tasksLink({ pool: pool.name, owner })}>{ownerName(owner)}</a>,
          },
          { title: "Running", class: "number", cell: (row) => count(row.runningCount) },
          { title: "Unfinished", class: "number", cell: (row) => count(row.unfinishedCount) },
          { title: "Share", class: "number", cell: (row) => `${Math.round(row.share * 100)}%` },
        ]}
      />
    </Panel>
  );
}
