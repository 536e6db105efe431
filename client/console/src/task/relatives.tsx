// The tasks that one depends on, and those that depend on it.
import { Code } from "@connectrpc/connect";
import type { Task } from "poold/task_pb";
import { api, hasCode } from "../api/clients";
import type { Change } from "../api/feed";
import { useQuery } from "../api/query";
import { tasksLink } from "../lib/route";
import { useNewestTasks } from "../tasks/queries";
import { TaskTable } from "../tasks/table";
import { Loaded, Panel } from "../ui/layout";

const mostShown = 20;

export const concerns = (change: Change, ids: bigint[]) =>
  change.anyTask || ids.some((id) => change.taskIds.includes(id));

async function tasksThatRemain(ids: bigint[], options: { signal: AbortSignal }) {
  const read = (id: bigint) =>
    api.tasks.getTask({ id }, options).then(
      ({ task }) => task ?? [],
      (error: unknown) => {
        if (hasCode(error, Code.NotFound) || hasCode(error, Code.PermissionDenied)) return [];
        throw error;
      },
    );
  return (await Promise.all(ids.map(read))).flat();
}

export function Dependencies({ task }: { task: Task }) {
  const all = [...(task.spec?.after ?? []), ...(task.spec?.afterEnd ?? [])];
  const ids = all.slice(0, mostShown);
  const found = useQuery(
    ids.join(),
    (options) => tasksThatRemain(ids, options),
    (change) => concerns(change, ids),
  );
  if (all.length === 0) return null;
  return (
    <Panel title="Dependencies">
      <Loaded query={found}>
        {(tasks) => (
          <>
            <TaskTable tasks={tasks} isBrief />
            {tasks.length < all.length && (
              <footer>Also: {all.filter((id) => !tasks.some((shown) => shown.id === id)).join(", ")}</footer>
            )}
          </>
        )}
      </Loaded>
    </Panel>
  );
}

export function Dependents({ task }: { task: Task }) {
  const params = new URLSearchParams({ depends_on: `${task.id}` });
  const found = useNewestTasks(params, mostShown);
  if (!found.error && !found.data?.tasks.length) return <div hidden aria-busy={!found.data} />;
  return (
    <Panel title="Dependents" actions={<a href={tasksLink(params)}>List all</a>}>
      <Loaded query={found}>{({ tasks }) => <TaskTable tasks={tasks} isBrief />}</Loaded>
    </Panel>
  );
}
