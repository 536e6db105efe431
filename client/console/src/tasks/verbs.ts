// What can be done to one task or to many.
import type { MessageInitShape } from "@bufbuild/protobuf";
import { type TaskEditSchema, type TaskFilter, TaskState } from "poold/task_pb";
import { api } from "../api/clients";
import { ended, unfinished, unstarted } from "./states";

export type Target = { ids: bigint[] } | { filter: TaskFilter };
export type Edit = MessageInitShape<typeof TaskEditSchema>;

export interface Outcome {
  /** The tasks that it changed or made. */
  ids: bigint[];
  refusedCount?: number;
  firstRefusal?: string;
}

export interface Verb {
  title: string;
  done: string;
  /** Those of the tasks that it acts on. */
  states: TaskState[];
  explanation: string;
  run: (target: Target, edit?: Edit) => Promise<Outcome>;
}

async function editTasks(target: Target, edit?: Edit): Promise<Outcome> {
  const { editedTaskIds, refusedCount, refused } = await api.tasks.editTasks({ ...target, edit });
  return { ids: editedTaskIds, refusedCount: Number(refusedCount), firstRefusal: refused[0]?.error?.message };
}

export const cancel: Verb = {
  title: "Cancel",
  done: "Cancelled",
  states: unfinished,
  explanation: "Running tasks are asked to stop. Tasks that need these to succeed are cancelled too.",
  run: async (target) => ({ ids: (await api.tasks.cancelTasks(target)).cancelledTaskIds }),
};

export const retry: Verb = {
  title: "Retry",
  done: "Retried",
  states: ended,
  explanation: "A new task is made from each, and from the dependents that were cancelled because of it.",
  async run(target) {
    const answers = (await api.tasks.retryTasks(target)).renewals.map(({ answer }) => answer);
    const refusals = answers.flatMap((answer) => (answer.case === "error" ? answer.value.message : []));
    const ids = answers.flatMap((answer) => (answer.case === "id" ? answer.value : []));
    return { ids, refusedCount: refusals.length, firstRefusal: refusals[0] };
  },
};

export const hold: Verb = {
  title: "Hold",
  done: "Held",
  states: unstarted,
  explanation: "A held task does not start until it is released. It then joins the back of the queue.",
  run: (target) => editTasks(target, { hold: true }),
};

export const release: Verb = {
  title: "Release",
  done: "Released",
  states: [TaskState.WAITING],
  explanation: "Those that are on hold may start again. The others stay as they are.",
  run: (target) => editTasks(target, { hold: false }),
};

export const edit: Verb = {
  title: "Edit",
  done: "Edited",
  states: unstarted,
  explanation: "What you leave empty stays as it is.",
  run: editTasks,
};

export const verbs = [retry, hold, release, edit, cancel];
