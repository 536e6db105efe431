import type { Task } from "poold/task_pb";
import { useState } from "preact/hooks";
import { useQuery, whenTasksChange } from "../api/query";
import { nameOf } from "../tasks/describe";
import { changed, filterOf } from "../tasks/filter";
import { readPage } from "../tasks/queries";
import { failedStates } from "../tasks/states";
import { idColumn, reasonOf, stateColumn, timeColumn, WorkLink } from "../tasks/table";
import { Choice } from "../ui/choice";
import { Empty, Loaded, Panel } from "../ui/layout";
import { type Column, Table } from "../ui/table";
import { useLastLines } from "./last-lines";

const pageSize = 50;
const views: [string, string | undefined][] = [
  ["All", undefined],
  ["Failed", failedStates],
  ["Unfinished", "running,queued,waiting"],
];

export function Results({ params }: { params: URLSearchParams }) {
  // `tokens` has one for each page after the first, up to the one that is shown.
  const [{ state, tokens }, setView] = useState<{ state?: string; tokens: string[] }>({ tokens: [] });
  const pageToken = tokens.at(-1);
  const page = useQuery(
    `${state}/${pageToken}`,
    (options) => readPage({ filter: filterOf(changed(params, { state })), pageToken }, pageSize, options),
    whenTasksChange,
  );
  const next = page.data?.nextPageToken;
  const choice = (
    <Choice
      label="Show"
      options={views}
      value={state}
      onChange={(to) => setView({ state: to, tokens: [] })}
    />
  );
  return (
    <Panel title="Results" actions={choice}>
      <Loaded query={page}>
        {({ tasks }) =>
          tasks.length > 0 ? <ResultsTable tasks={tasks} /> : <Empty title="There are none" />
        }
      </Loaded>
      {(pageToken || next) && (
        <footer class="actions">
          <button disabled={!pageToken} onClick={() => setView({ state, tokens: tokens.slice(0, -1) })}>
            Previous
          </button>
          <button disabled={!next} onClick={() => setView({ state, tokens: [...tokens, next!] })}>
            Next
          </button>
        </footer>
      )}
    </Panel>
  );
}

/** A sweep names each task after its parameters, as in "lr=0.1 size=small". */
function parametersOf(task: Task) {
  const parts = nameOf(task).split(/(?:^| )([\w.-]+)=/);
  return new Map(parts.flatMap((part, index) => (index % 2 ? [[part, parts[index + 1]!] as const] : [])));
}

/** One for each parameter, if all the tasks have the same ones. */
function itemColumns(tasks: Task[]): Column<Task>[] {
  const [names = [], ...others] = tasks.map((task) => [...parametersOf(task).keys()]);
  if (names.length === 0 || others.some((other) => other.join() !== names.join())) {
    return [{ title: "Item", class: "wide", cell: (task) => <WorkLink task={task} /> }];
  }
  return names.map((name) => ({
    title: name,
    class: "capped",
    cell: (task) => parametersOf(task).get(name),
  }));
}

function ResultsTable({ tasks }: { tasks: Task[] }) {
  const lastLines = useLastLines(tasks);
  return (
    <Table
      rows={tasks}
      keyOf={({ id }) => id}
      columns={[
        idColumn,
        ...itemColumns(tasks),
        stateColumn,
        { title: "Exit", class: "number minor", cell: (task) => task.exitCode },
        timeColumn,
        {
          title: "Last line",
          class: "wide",
          cell: (task) => (
            <>
              <code>{lastLines?.get(task.id)}</code>
              <span class="aside">
                {[reasonOf(task), task.retryOf > 0 && `retry of ${task.retryOf}`].filter(Boolean).join(" · ")}
              </span>
            </>
          ),
        },
      ]}
    />
  );
}
