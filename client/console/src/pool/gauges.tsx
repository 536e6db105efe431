import { Growth, type Pool } from "poold/pool_pb";
import { count } from "../lib/format";
import { Meter } from "../ui/meter";
import { limitsOf, nextStep, policyWord, statsOf } from "./state";

/** Workers against core and max, the queue against its capacity, and where a new task would go. */
export function Gauges({ pool }: { pool: Pool }) {
  const { activeCount, poolSize, queuedCount } = statsOf(pool);
  const { core, max, queue } = limitsOf(pool);
  const queued = Number(queuedCount);
  const workers = [
    { value: activeCount, tone: "busy" },
    { value: poolSize - activeCount, tone: "idle" },
  ];
  return (
    <div class="gauges">
      <Meter label="Workers" total={max} mark={core} parts={workers}>
        <b>{count(activeCount)} busy</b>
        {poolSize > activeCount && `, ${count(poolSize - activeCount)} idle`} · core {count(core)} · max{" "}
        {count(max)}
      </Meter>
      <Meter label="Queue" total={queue} parts={[{ value: queued, tone: queued >= queue ? "bad" : "warn" }]}>
        <b>{count(queued)}</b> {queue === Infinity ? "with no limit" : `of ${count(queue)}`}
      </Meter>
      <Admission pool={pool} />
    </div>
  );
}

function Admission({ pool }: { pool: Pool }) {
  const next = nextStep(pool);
  const middle = pool.config?.growth === Growth.THREADS_FIRST ? ["max", "queue"] : ["queue", "max"];
  return (
    <div class="admission">
      <span>{next ? "A new task goes to" : "New tasks are refused"}</span>
      <ol hidden={!next}>
        {["core", ...middle, "policy"].map((step) => (
          <li aria-current={step === next && "step"} data-tone={step === "policy" ? "bad" : "busy"}>
            {step === "policy" ? policyWord(pool) : step}
          </li>
        ))}
      </ol>
    </div>
  );
}
