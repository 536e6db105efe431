import type { Pool } from "poold/pool_pb";
import { count, sum } from "../lib/format";
import { linkTo } from "../lib/route";
import { hour, useActivity } from "../pool/activity";
import { Gauges } from "../pool/gauges";
import { stateWord } from "../pool/state";
import { Badge } from "../ui/badge";

export function PoolCard({ pool }: { pool: Pool }) {
  const periods = useActivity(pool.name, hour).data?.periods;
  const total = (what: "succeeded" | "failed" | "rejected") => {
    const value = periods && sum(periods.map((period) => period[`${what}Count`]));
    return (
      <span data-tone={value && what !== "succeeded" ? "bad" : undefined}>
        <b>{value === undefined ? "–" : count(value)}</b> {what}
      </span>
    );
  };
  return (
    <section class="panel card" aria-label={pool.name}>
      <header>
        <h2>
          <a href={linkTo("pools", pool.name)}>{pool.name}</a>
        </h2>
        <Badge state={stateWord(pool)} />
      </header>
      <Gauges pool={pool} />
      <footer>
        <span>Last hour</span>
        {total("succeeded")}
        {total("failed")}
        {total("rejected")}
      </footer>
    </section>
  );
}
