// What a pool's figures mean.
import { create } from "@bufbuild/protobuf";
import { Growth, Policy, type Pool, PoolState, PoolStatsSchema, Sizing } from "poold/pool_pb";
import { word } from "../lib/format";

export const statsOf = (pool: Pool) => pool.stats ?? create(PoolStatsSchema);

export function limitsOf({ config }: Pool) {
  const queue = config?.capacity.case === "queue" ? config.capacity.value : Infinity;
  return { core: config?.core ?? 0, max: config?.max ?? 0, queue };
}

/** The step of the admission rule that would take a task which came now. */
export function nextStep(pool: Pool): "core" | "queue" | "max" | "policy" | undefined {
  if (pool.state !== PoolState.RUNNING) return undefined;
  const { activeCount, poolSize, queuedCount } = statsOf(pool);
  const limits = limitsOf(pool);
  const { core, max } =
    pool.config?.sizing === Sizing.AUTO ? { core: pool.targetSize, max: pool.targetSize } : limits;
  const hasRoom = queuedCount < limits.queue;
  if (pool.paused) return hasRoom ? "queue" : "policy";
  if (poolSize < core || (activeCount < poolSize && queuedCount === 0n)) {
    return activeCount < core ? "core" : "max";
  }
  const mayGrow = poolSize < max;
  if (mayGrow && pool.config?.growth === Growth.THREADS_FIRST) return "max";
  return hasRoom ? "queue" : mayGrow ? "max" : "policy";
}

export function stateWord(pool: Pool) {
  if (pool.state !== PoolState.RUNNING) return word(PoolState, pool.state);
  if (pool.paused) return "paused";
  if (nextStep(pool) === "policy") return "saturated";
  return statsOf(pool).activeCount > 0 ? "running" : "idle";
}

export const policyWord = (pool: Pool) => word(Policy, pool.config?.policy ?? Policy.ABORT);
