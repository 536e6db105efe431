// What an admin can do to a pool. Each says beforehand what it will do, with counts that stay live.
import { type Pool, PoolState } from "poold/pool_pb";
import { api } from "../api/clients";
import { usePools } from "../api/feed";
import { plural } from "../lib/format";
import { FormDialog, openDialog } from "../ui/dialog";
import { toast } from "../ui/toast";
import { SettingsDialog } from "./settings";
import { statsOf } from "./state";

interface Action {
  title: string;
  done: string;
  isDangerous?: boolean;
  appliesTo: (pool: Pool) => boolean;
  effects: (tasks: Record<"running" | "queued" | "waiting", string>) => string[];
  call: (request: { pool: string }) => Promise<unknown>;
}

const isOpen = (pool: Pool) => pool.state === PoolState.RUNNING;

const actions: Action[] = [
  {
    title: "Pause",
    done: "Paused",
    appliesTo: (pool) => isOpen(pool) && !pool.paused,
    effects: ({ running, queued }) => [
      `${running} will finish.`,
      `${queued} will not start until the pool is resumed.`,
      "New tasks are still queued, while there is room.",
    ],
    call: api.pools.pausePool,
  },
  {
    title: "Resume",
    done: "Resumed",
    appliesTo: (pool) => isOpen(pool) && pool.paused,
    effects: ({ queued }) => [`${queued} will start as workers are free.`],
    call: api.pools.resumePool,
  },
  {
    title: "Shut down",
    done: "Shutting down",
    isDangerous: true,
    appliesTo: isOpen,
    effects: ({ running, queued, waiting }) => [
      `${running} will finish.`,
      `${queued} will still run.`,
      `${waiting} will run if due before the rest have ended, and otherwise be kept.`,
      "New tasks are refused.",
    ],
    call: api.pools.shutdown,
  },
  {
    title: "Shut down now",
    done: "Stopped",
    isDangerous: true,
    appliesTo: (pool) => pool.state <= PoolState.SHUTDOWN,
    effects: ({ running, queued, waiting }) => [
      `${running} will be interrupted.`,
      `${queued} and ${waiting} will be cancelled.`,
      "New tasks are refused.",
    ],
    call: api.pools.shutdownNow,
  },
  {
    title: "Start again",
    done: "Started",
    appliesTo: (pool) => pool.state === PoolState.TERMINATED,
    effects: ({ waiting }) => [
      "It takes new tasks again, with its settings.",
      `${waiting} will run when due.`,
    ],
    call: api.pools.createPool,
  },
];

function Confirmation({ action, opened }: { action: Action; opened: Pool }) {
  const { name } = opened;
  const stats = statsOf(usePools().find((pool) => pool.name === name) ?? opened);
  const effects = action.effects({
    running: plural(stats.activeCount, "running task"),
    queued: plural(stats.queuedCount, "queued task"),
    waiting: plural(stats.waitingCount, "waiting task"),
  });
  return (
    <FormDialog
      title={`${action.title}: ${name}`}
      action={action.title}
      isDangerous={action.isDangerous}
      onSubmit={() => action.call({ pool: name }).then(() => toast(`${action.done} ${name}`))}
    >
      <ul>
        {effects.map((effect) => (
          <li>{effect}</li>
        ))}
      </ul>
    </FormDialog>
  );
}

export function PoolActions({ pool }: { pool: Pool }) {
  return (
    <>
      <button onClick={() => openDialog(<SettingsDialog pool={pool} />)}>Change settings</button>
      {actions
        .filter((action) => action.appliesTo(pool))
        .map((action) => (
          <button
            key={action.title}
            onClick={() => openDialog(<Confirmation action={action} opened={pool} />)}
          >
            {action.title}
          </button>
        ))}
    </>
  );
}
