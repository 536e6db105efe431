import type { Task, TaskFilter } from "poold/task_pb";
import { GroupKey, type TaskGroup } from "poold/task_service_pb";
import { api } from "../api/clients";
import { useQuery, whenTasksChange } from "../api/query";
import { sum } from "../lib/format";
import { parseId } from "../lib/parse";
import { filterOf } from "./filter";

type Options = { signal?: AbortSignal };

interface Page {
  tasks: Task[];
  nextPageToken: string;
}

/** The daemon's pages may be short or empty, so this reads on until it has `size` tasks or there are no more. */
export async function readPage(
  request: { filter: TaskFilter; newestFirst?: boolean; pageToken?: string },
  size: number,
  options: Options,
  showPart?: (page: Page) => void,
): Promise<Page> {
  const tasks: Task[] = [];
  let pageToken = request.pageToken ?? "";
  do {
    const page = await api.tasks.listTasks({ ...request, pageToken, pageSize: size - tasks.length }, options);
    tasks.push(...page.tasks);
    pageToken = page.nextPageToken;
    if (page.tasks.length > 0) showPart?.({ tasks: [...tasks], nextPageToken: "" });
  } while (pageToken && tasks.length < size);
  return { tasks, nextPageToken: pageToken };
}

/** From the id in the parameter "from" downwards. With `holdsStill`, no newer task comes in at the top. */
export function useNewestTasks(params: URLSearchParams, size: number, holdsStill = false) {
  return useQuery<Page>(
    params.toString(),
    (options, { previous, showPart }) => {
      const from = params.get("from");
      const maxId = from ? parseId(from) : ((holdsStill ? previous?.tasks[0]?.id : undefined) ?? 0n);
      return readPage({ filter: { ...filterOf(params), maxId }, newestFirst: true }, size, options, showPart);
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
