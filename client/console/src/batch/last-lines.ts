// The last line that each ended task printed or returned.
import type { Task } from "poold/task_pb";
import { useEffect } from "preact/hooks";
import { useCaller } from "../api/caller";
import { api, isOutage } from "../api/clients";
import { never, useQuery } from "../api/query";
import { spansOf } from "../output/colours";
import { piecesOf } from "../output/excerpt";
import { ended, unsuccessful } from "../tasks/states";

const tailBytes = 1024;
// So that the tab's other calls find a connection.
const readers = 2;

function lastLineOf(parts: Uint8Array[]) {
  const decoder = new TextDecoder();
  const text = parts.map((part) => decoder.decode(part, { stream: true })).join("");
  const line = text.split(/[\r\n]/).findLast((each) => each.trim()) ?? "";
  return spansOf(line, {})
    .map((span) => span.text)
    .join("");
}

/** As in poolctl's table, it is from standard error if the task did not succeed, unless that is empty. */
async function readLastLine(task: Task, options: { signal: AbortSignal }) {
  const { id } = task;
  if (task.spec?.work.case === "call") {
    const result = (await api.tasks.getTask({ id }, options)).task?.result;
    if (result?.length) return lastLineOf([result.subarray(-tailBytes)]);
  }
  const size = Number(task.attempts.at(-1)?.outputBytes ?? 0);
  if (size === 0) return "";
  const [output, errors]: [Uint8Array[], Uint8Array[]] = [[], []];
  for await (const response of api.tasks.readOutput(
    { id, offset: BigInt(Math.max(size - tailBytes, 0)) },
    options,
  )) {
    for (const { data, isError } of piecesOf(response)) (isError ? errors : output).push(data);
  }
  const lines = [lastLineOf(output), lastLineOf(errors)];
  return (unsuccessful.includes(task.state) ? lines.reverse() : lines).find(Boolean) ?? "";
}

export function useLastLines(tasks: Task[]) {
  const { controls } = useCaller();
  const wanted = tasks.filter((task) => ended.includes(task.state) && controls(task));
  const { data, refresh } = useQuery<Map<bigint, string>>(
    "last lines",
    async (options, { previous: known }) => {
      const lines = new Map<bigint, string>();
      const queue = [...wanted];
      const read = async () => {
        for (let task; (task = queue.shift());) {
          lines.set(task.id, known?.get(task.id) ?? (await readLastLine(task, options).catch(emptyIfGone)));
        }
      };
      await Promise.all(Array.from({ length: readers }, read));
      return lines;
    },
    never,
  );
  const ids = wanted.map(({ id }) => id).join();
  useEffect(refresh, [refresh, ids]);
  return data;
}

function emptyIfGone(error: unknown) {
  if (isOutage(error)) throw error;
  return "";
}
