import { GroupKey } from "poold/task_service_pb";
import { api } from "../api/clients";
import { useQuery, whenTasksChange } from "../api/query";
import { count, plural, printable } from "../lib/format";
import { linkTo, tasksLink } from "../lib/route";
import { Empty, Loaded } from "../ui/layout";
import { Bar } from "../ui/meter";
import { Table } from "../ui/table";
import { Relative } from "../ui/time";
import { changed, filterOf } from "./filter";
import { failedStates } from "./states";

/** The failures that match, by reason. Each reason leads to its tasks. */
export function Failures({ params }: { params: URLSearchParams }) {
  const failures = useQuery(
    params.toString(),
    (options) => api.tasks.groupTasks({ filter: filterOf(params), by: [GroupKey.REASON] }, options),
    whenTasksChange,
  );
  const linkFor = (reason = "") =>
    tasksLink(changed(params, { view: undefined, state: failedStates, reason }));
  return (
    <Loaded query={failures}>
      {({ groups, otherTaskCount }) =>
        groups.length === 0 ? (
          <Empty title="No failures">No task that matches has failed, timed out or been interrupted.</Empty>
        ) : (
          <>
            <Table
              rows={groups}
              keyOf={({ values }) => values.join()}
              columns={[
                { title: "Tasks", class: "number", cell: (group) => <b>{count(group.count)}</b> },
                {
                  title: "",
                  class: "minor",
                  cell: (group) => (
                    <Bar
                      total={Number(groups[0]?.count)}
                      parts={[{ value: Number(group.count), tone: "bad" }]}
                    />
                  ),
                },
                {
                  title: "Reason",
                  class: "wide",
                  cell: ({ values: [reason] }) => (
                    <a href={linkFor(reason)}>{printable(reason || "(none)")}</a>
                  ),
                },
                {
                  title: "Latest task",
                  class: "wide minor",
                  cell: (group) => (
                    <a class="plain" href={linkTo("tasks", group.latestId)}>
                      <code>{printable(group.latestWork)}</code>
                    </a>
                  ),
                },
                {
                  title: "First",
                  class: "number minor dim",
                  cell: (group) => <Relative time={group.firstTime} />,
                },
                { title: "Last", class: "number dim", cell: (group) => <Relative time={group.lastTime} /> },
              ]}
            />
            {otherTaskCount > 0 && <footer>And {plural(otherTaskCount, "task")} with rarer reasons</footer>}
          </>
        )
      }
    </Loaded>
  );
}
