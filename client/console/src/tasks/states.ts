import { type Task, TaskState } from "poold/task_pb";
import { word } from "../lib/format";

const { WAITING, QUEUED, RUNNING, SUCCEEDED, FAILED, TIMED_OUT, CANCELLED, DISCARDED, INTERRUPTED } =
  TaskState;

export const unstarted = [WAITING, QUEUED];
export const unfinished = [...unstarted, RUNNING];
export const unsuccessful = [FAILED, TIMED_OUT, CANCELLED, DISCARDED, INTERRUPTED];
export const ended = [SUCCEEDED, ...unsuccessful];

export const stateName = (state: TaskState) => word(TaskState, state);
export const stateOf = (task: Task) => (task.held ? "held" : stateName(task.state));

export function parseState(name: string) {
  const state = [...unfinished, ...ended].find((each) => stateName(each) === name);
  if (!state) throw new Error(`"${name}" is not a state`);
  return state;
}

/** As in the URL. */
export const failedStates = "failed,timed_out,interrupted";

/** The states as the console groups them. */
export const stateGroups: [title: string, states: string][] = [
  ["Running", "running"],
  ["Queued", "queued"],
  ["Waiting", "waiting"],
  ["Succeeded", "succeeded"],
  ["Failed", failedStates],
  ["Cancelled", "cancelled,discarded"],
];
