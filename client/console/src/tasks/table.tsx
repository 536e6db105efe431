import { type Task, TaskState } from "poold/task_pb";
import { ownerName } from "../api/caller";
import { printable } from "../lib/format";
import { linkTo } from "../lib/route";
import { Badge } from "../ui/badge";
import { type Column, Table } from "../ui/table";
import { Relative } from "../ui/time";
import { Labels, nameOf, RunTime, workOf } from "./describe";
import { stateOf } from "./states";

// A row has no room for more, and a command line may be very long.
const longestWork = 200;

export const idColumn: Column<Task> = {
  title: "Task",
  class: "id",
  cell: ({ id }) => <a href={linkTo("tasks", id)}>{id}</a>,
};
export const stateColumn: Column<Task> = {
  title: "State",
  class: "state",
  cell: (task) => <Badge state={stateOf(task)} />,
};
export const timeColumn: Column<Task> = {
  title: "Time",
  class: "number minor ticking",
  cell: (task) => <RunTime task={task} />,
};
export const reasonOf = (task: Task) => (task.state === TaskState.SUCCEEDED ? "" : printable(task.reason));

export const WorkLink = ({ task }: { task: Task }) => (
  <a class="plain" href={linkTo("tasks", task.id)} tabIndex={-1}>
    {nameOf(task) || <code>{workOf(task.spec).slice(0, longestWork)}</code>}
  </a>
);

const workColumn: Column<Task> = {
  title: "Work",
  class: "wide",
  cell: (task) => (
    <>
      <WorkLink task={task} />
      <Labels task={task} />
      <span class="aside">{reasonOf(task)}</span>
    </>
  ),
};

const details: Column<Task>[] = [
  { title: "Pool", class: "minor dim", cell: (task) => task.pool },
  { title: "Owner", class: "minor dim", cell: (task) => ownerName(task.owner) },
  timeColumn,
  {
    title: "Submitted",
    class: "number minor dim ticking",
    cell: (task) => <Relative time={task.submitTime} />,
  },
];

interface Props {
  tasks: Task[];
  firstColumn?: Column<Task> | false;
  isBrief?: boolean;
}

export function TaskTable({ tasks, firstColumn = false, isBrief }: Props) {
  const columns = [firstColumn, idColumn, stateColumn, workColumn, ...(isBrief ? [] : details)];
  return <Table rows={tasks} keyOf={({ id }) => id} columns={columns} />;
}
