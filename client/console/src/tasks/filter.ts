// The task filter, which lives in the URL's parameters.
import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { TaskFilterSchema } from "poold/task_pb";
import { parseId, parsePair, parseSeconds } from "../lib/parse";
import { failedStates, parseState } from "./states";

export const showsFailures = (params: URLSearchParams) => params.get("view") === "failures";

/** These are met by a task that has no such value. */
const mayBeEmpty = ["owner", "reason", "node"];
const known = [
  ...mayBeEmpty,
  "search",
  "pool",
  "name",
  "handler",
  "state",
  "label",
  "since",
  "depends_on",
  "view",
  "from",
];

/** A parameter that was passed over would widen the filter, and with it an action on all that match. */
function checkParams(params: URLSearchParams) {
  const seen = new Set<string>();
  for (const [name, value] of params) {
    if (!known.includes(name)) throw new Error(`"${name}" is not a filter`);
    if (!value && !mayBeEmpty.includes(name)) throw new Error(`the filter "${name}" is empty`);
    if (name === "view" && !showsFailures(params)) throw new Error(`"${value}" is not a view`);
    const what = name === "label" ? `label "${parsePair(value)[0]}"` : `filter "${name}"`;
    if (seen.has(what)) throw new Error(`the ${what} is given twice`);
    seen.add(what);
  }
}

export function filterOf(params: URLSearchParams) {
  checkParams(params);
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
    states: (text("state") ?? (showsFailures(params) ? failedStates : undefined))?.split(",").map(parseState),
    labels: Object.fromEntries(params.getAll("label").map(parsePair)),
    since: since
      ? timestampFromMs(Math.max(0, Math.round(Date.now() - parseSeconds(since) * 1000)))
      : undefined,
    dependsOn: dependsOn ? parseId(dependsOn) : undefined,
  });
}

/** What is wrong with the filter, if anything. */
export function faultIn(params: URLSearchParams) {
  try {
    filterOf(params);
  } catch (error) {
    return error;
  }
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
