import type { Task, TaskFilter } from "poold/task_pb";
import { GroupKey, type TaskGroup } from "poold/task_service_pb";
import { api } from "../api/clients";
import { useQuery, whenTasksChange } from "../api/query";
import { sum } from "../lib/format";
import { parseId } from "../lib/parse";
import { filterOf } from "./filter";

type Options = { signal?: AbortSignal };

/** The daemon's pages may be short or empty, so this reads on until it has `size` tasks or there are no more. */
export async function readPage(
  request: { filter: TaskFilter; newestFirst?: boolean; pageToken?: string },
  size: number,
  options: Options,
) {
  const tasks: Task[] = [];
  let pageToken = request.pageToken ?? "";
  do {
    const page = await api.tasks.listTasks({ ...request, pageToken, pageSize: size - tasks.length }, options);
    tasks.push(...page.tasks);
    pageToken = page.nextPageToken;
  } while (pageToken && tasks.length < size);
  return { tasks, nextPageToken: pageToken };
}

/** From the id in the parameter "from" downwards. With `holdsStill`, no newer task comes in at the top. */
export function useNewestTasks(params: URLSearchParams, size: number, holdsStill = false) {
  return useQuery<Awaited<ReturnType<typeof readPage>>>(
    params.toString(),
    (options, previous) => {
      const from = params.get("from");
      const maxId = from ? parseId(from) : ((holdsStill ? previous?.tasks[0]?.id : undefined) ?? 0n);
      return readPage({ filter: { ...filterOf(params), maxId }, newestFirst: true }, size, options);
    },
    whenTasksChange,
  );
}

export async function groupByState(filter: TaskFilter, options: Options) {
  return (await api.tasks.groupTasks({ filter, by: [GroupKey.STATE] }, options)).groups;
}

export function useStateCounts(params: URLSearchParams) {
  return useQuery(params.toString(), (options) => groupByState(filterOf(params), options), whenTasksChange);
}

/** In the states that are listed with commas, or in all. */
export function countIn(groups: TaskGroup[], states?: string | null) {
  const chosen = groups.filter(({ values: [state] }) => !states || states.split(",").includes(state!));
  return sum(chosen.map(({ count }) => count));
}
