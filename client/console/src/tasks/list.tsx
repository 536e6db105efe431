import type { Task } from "poold/task_pb";
import type { TaskGroup } from "poold/task_service_pb";
import { useEffect, useRef, useState } from "preact/hooks";
import { useCaller } from "../api/caller";
import { count, plural } from "../lib/format";
import { tasksLink } from "../lib/route";
import { Empty, Loaded, Loading } from "../ui/layout";
import type { Column } from "../ui/table";
import { changed } from "./filter";
import { countIn, useNewestTasks } from "./queries";
import { useIsReading } from "./reading";
import { TaskTable } from "./table";
import { VerbButtons } from "./verb-buttons";

const pageSize = 50;

export function TaskList({ params, counts }: { params: URLSearchParams; counts?: TaskGroup[] }) {
  const caller = useCaller();
  const [selectedIds, setSelectedIds] = useState<bigint[]>([]);
  const holdsStill = useIsReading() || selectedIds.length > 0;
  const page = useNewestTasks(params, pageSize, holdsStill);
  const { refresh } = page;
  const wasHeld = useRef(false);
  useEffect(() => {
    if (wasHeld.current && !holdsStill) refresh();
    wasHeld.current = holdsStill;
  }, [holdsStill, refresh]);

  const own = page.data?.tasks.filter(caller.controls) ?? [];
  const selected = own.filter(({ id }) => selectedIds.includes(id));
  const checkboxes: Column<Task> = {
    title: "Select",
    class: "tick",
    header: (
      <input
        type="checkbox"
        aria-label="Select this page"
        checked={own.length > 0 && selected.length === own.length}
        onChange={({ currentTarget }) => setSelectedIds(currentTarget.checked ? own.map(({ id }) => id) : [])}
      />
    ),
    cell: (task) =>
      caller.controls(task) && (
        <input
          type="checkbox"
          aria-label={`Select task ${task.id}`}
          checked={selectedIds.includes(task.id)}
          onChange={({ currentTarget: { checked } }) =>
            setSelectedIds((ids) => (checked ? [...ids, task.id] : ids.filter((id) => id !== task.id)))
          }
        />
      ),
  };

  const total = counts && plural(countIn(counts, params.get("state")), "task");
  const hasSelection = selectedIds.length > 0;
  return (
    <>
      <div class="toolbar">
        <span>
          {hasSelection ? <b>{count(selected.length)} selected</b> : total}
          {holdsStill && !params.has("from") && (
            <span class="aside minor">Newer tasks are not added while you read</span>
          )}
        </span>
        {caller.maySubmit && (
          <div class="actions">
            {hasSelection ? (
              <button class="quiet" onClick={() => setSelectedIds([])}>
                Clear
              </button>
            ) : (
              <span class="minor">All that match:</span>
            )}
            <VerbButtons
              scope={hasSelection ? selected : params}
              counts={counts}
              onDone={() => setSelectedIds([])}
            />
          </div>
        )}
      </div>
      <Loaded query={page}>
        {({ tasks, nextPageToken }) => (
          <>
            {tasks.length > 0 ? (
              <TaskTable tasks={tasks} firstColumn={caller.maySubmit && checkboxes} />
            ) : (
              <NoTasks isFiltered={params.size > 0} />
            )}
            {page.isPartial && <Loading />}
            <Pages params={params} last={nextPageToken ? tasks.at(-1) : undefined} />
          </>
        )}
      </Loaded>
    </>
  );
}

function NoTasks({ isFiltered }: { isFiltered: boolean }) {
  return isFiltered ? (
    <Empty title="No task matches">
      <a href={tasksLink({})}>Clear the filter</a> to see them all.
    </Empty>
  ) : (
    <Empty title="No tasks yet">
      They appear here as they are submitted, as by <code>poolctl run -- echo hello</code>.
    </Empty>
  );
}

/** `last` is the page's last task, if older ones follow. */
function Pages({ params, last }: { params: URLSearchParams; last?: Task }) {
  const link = (title: string, from?: string) => (
    <a class="button" href={tasksLink(changed(params, { from }))} onClick={() => scrollTo(0, 0)}>
      {title}
    </a>
  );
  const hasOlder = last && last.id > 1n;
  if (!hasOlder && !params.has("from")) return null;
  return (
    <footer class="actions">
      {params.has("from") && link("Newest")}
      {hasOlder && link("Older", `${last.id - 1n}`)}
    </footer>
  );
}
