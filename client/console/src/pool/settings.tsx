import type { Pool } from "poold/pool_pb";
import { useState } from "preact/hooks";
import { api } from "../api/clients";
import { usePools } from "../api/feed";
import { plural } from "../lib/format";
import { FormDialog } from "../ui/dialog";
import { Field, Values } from "../ui/form";
import { toast } from "../ui/toast";
import { type ConfigChange, settings } from "./setting-list";
import { limitsOf, statsOf } from "./state";

/** Only what the user has changed, so that someone else's change meanwhile stands. */
function changeFrom(pool: Pool, values: Values): ConfigChange {
  const changed = settings.filter(({ name, show }) => values.text(name) !== show(pool.config!));
  return Object.assign({}, ...changed.map(({ name, parse }) => values.parsed(name, parse))) as ConfigChange;
}

function effectsOf(typed: Values | undefined, pool: Pool) {
  const { activeCount, queuedCount } = statsOf(pool);
  const queued = Number(queuedCount);
  const before = limitsOf(pool);
  const [core, max, queue] = (["core", "max", "queue"] as const).map((name) =>
    Number(typed?.text(name) ?? before[name]),
  ) as [number, number, number];
  const starting = core > before.core && !pool.paused ? Math.min(core - activeCount, queued) : 0;
  return [
    `${plural(activeCount, "running task")} will carry on, and ${plural(queued, "queued task")} will be kept.`,
    starting > 0 && `Up to ${plural(starting, "queued task")} will start at once.`,
    max < activeCount && `The next task starts only after ${plural(activeCount - max + 1, "running task")}.`,
    queue < queued && `The queue will hold ${plural(queued - queue, "task")} too many, and count as full.`,
  ].filter(Boolean);
}

export function SettingsDialog({ pool }: { pool: Pool }) {
  const live = usePools().find(({ name }) => name === pool.name) ?? pool;
  const [typed, setTyped] = useState<Values>();
  async function save(values: Values) {
    await api.pools.updatePool({ pool: pool.name, config: changeFrom(pool, values) });
    toast(`Changed the settings of ${pool.name}`);
  }
  return (
    <FormDialog title={`Settings of ${pool.name}`} action="Save" onSubmit={save}>
      <div class="fields" onInput={(event) => setTyped(new Values(event.currentTarget.closest("form")!))}>
        {settings.map(({ name, label, hint, options, show }) => (
          <Field {...{ name, label, hint, options }} initial={show(pool.config!)} required />
        ))}
      </div>
      <ul aria-live="polite">
        {effectsOf(typed, live).map((effect) => (
          <li>{effect}</li>
        ))}
      </ul>
    </FormDialog>
  );
}
