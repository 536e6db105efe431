// The task filter, which lives in the URL's parameters.
import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { TaskFilterSchema } from "poold/task_pb";
import { parseId, parseList, parsePair, parseSeconds } from "../lib/parse";
import { failedStates, parseState } from "./states";

export const showsFailures = (params: URLSearchParams) => params.get("view") === "failures";

export function filterOf(params: URLSearchParams) {
  const text = (name: string) => params.get(name) ?? undefined;
  const [since, dependsOn] = [text("since"), text("depends_on")];
  return create(TaskFilterSchema, {
    search: text("search"),
    pool: text("pool"),
    name: text("name"),
    owner: text("owner"),
    handler: text("handler"),
    reason: text("reason"),
    node: text("node"),
    states: parseList(text("state") ?? (showsFailures(params) ? failedStates : "")).map(parseState),
    labels: Object.fromEntries(params.getAll("label").map(parsePair)),
    since: since
      ? timestampFromMs(Math.max(0, Math.round(Date.now() - parseSeconds(since) * 1000)))
      : undefined,
    dependsOn: dependsOn ? parseId(dependsOn) : undefined,
  });
}

/** A copy in which those parameters are set, or if undefined, removed. It starts from the first page. */
export function changed(params: URLSearchParams, changes: Record<string, string | undefined>) {
  const copy = new URLSearchParams(params);
  for (const [name, value] of Object.entries({ from: undefined, ...changes })) {
    if (value === undefined) copy.delete(name);
    else copy.set(name, value);
  }
  return copy;
}
