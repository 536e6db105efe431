// Counts the tasks that a verb would act on, has the user confirm that, and acts.
import { type Task, type TaskFilter, TaskState } from "poold/task_pb";
import { useEffect, useState } from "preact/hooks";
import { type Caller, useCaller } from "../api/caller";
import type { Query } from "../api/query";
import { count, plural, printable } from "../lib/format";
import { FormDialog } from "../ui/dialog";
import type { Values } from "../ui/form";
import { Loaded } from "../ui/layout";
import { toast } from "../ui/toast";
import { filterOf } from "./filter";
import { OptionFields, readOptions } from "./options";
import { countIn, groupByState } from "./queries";
import { stateName } from "./states";
import { cancel, edit, type Outcome, retry, type Target, type Verb } from "./verbs";

/** Some tasks, or all that match a filter. */
export type Scope = Task[] | URLSearchParams;

interface Plan {
  target: Target;
  total: number;
  description: string;
}

/** The states that the verb reaches through a filter with these. What succeeded is retried only on request. */
export function statesReached(verb: Verb, filtered: TaskState[]) {
  if (filtered.length > 0) return verb.states.filter((state) => filtered.includes(state));
  return verb.states.filter((state) => state !== TaskState.SUCCEEDED);
}

async function planFor(verb: Verb, scope: Scope, caller: Caller): Promise<Plan> {
  if (Array.isArray(scope)) {
    const tasks = scope.filter((task) => verb.states.includes(task.state));
    const left = scope.length - tasks.length;
    const description = left > 0 ? `This leaves out ${plural(left, "selected task")} in other states.` : "";
    return { target: { ids: tasks.map(({ id }) => id) }, total: tasks.length, description };
  }
  const filter = filterOf(scope);
  filter.states = statesReached(verb, filter.states);
  // The daemon acts only on a submitter's own tasks, but would count everyone's.
  if (!caller.isAdmin) filter.owner ??= caller.owner;
  return planForFilter(verb, filter, caller);
}

async function planForFilter(verb: Verb, filter: TaskFilter, caller: Caller): Promise<Plan> {
  const isPossible = filter.states.length > 0 && caller.controls({ owner: filter.owner ?? "" });
  const groups = isPossible ? await groupByState(filter, {}) : [];
  // Tasks that come after the count are out of reach.
  const maxId = groups.reduce((highest, { latestId }) => (latestId > highest ? latestId : highest), 0n);
  const parts = groups.map((group) => `${count(group.count)} ${group.values[0]?.replace("_", " ")}`);
  const description =
    groups.length === 0
      ? `No task ${caller.isAdmin ? "" : "of yours "}that matches is ${verb.states.map(stateName).join(" or ")}.`
      : `These are ${caller.isAdmin ? "all the" : "your"} tasks that match, on every page: ${parts.join(", ")}.` +
        (verb === retry ? " Those that have been retried before are passed over." : "");
  return { target: { filter: { ...filter, maxId } }, total: countIn(groups), description };
}

function report(verb: Verb, { ids, refusedCount, firstRefusal = "" }: Outcome) {
  const done = `${verb.done} ${plural(ids.length, "task")}`;
  if (refusedCount) toast(`${done}. ${count(refusedCount)} refused: ${printable(firstRefusal)}`, "bad");
  else toast(done);
}

export function VerbDialog({
  verb,
  scope,
  onDone,
}: {
  verb: Verb;
  scope: Scope;
  onDone?: (outcome: Outcome) => unknown;
}) {
  const [caller] = useState(useCaller());
  // Not a live query: what is confirmed must not change under the user's hand.
  const [plan, setPlan] = useState<Omit<Query<Plan>, "refresh">>({});
  const [tries, setTries] = useState(0);
  useEffect(() => {
    planFor(verb, scope, caller).then(
      (data) => setPlan({ data }),
      (error: unknown) => setPlan({ error }),
    );
  }, [verb, scope, caller, tries]);

  async function act(values: Values) {
    const { target, total } = plan.data!;
    const options = readOptions(values);
    // Older tasks may have come to match while the dialog was open, as by failing.
    if ("filter" in target) {
      const now = await planForFilter(verb, target.filter, caller);
      if (!values.isShown()) return;
      if (now.total > total) {
        setPlan({ data: now });
        throw new Error("more tasks match than were counted, so nothing was done. Confirm the new count.");
      }
    }
    const outcome = await verb.run(target, options);
    report(verb, outcome);
    onDone?.(outcome);
  }
  const title = plan.data ? `${verb.title} ${plural(plan.data.total, "task")}` : verb.title;
  return (
    <FormDialog
      title={title}
      action={title}
      isDangerous={verb === cancel}
      isDisabled={!plan.data?.total}
      onSubmit={act}
    >
      <Loaded query={{ ...plan, refresh: () => setTries(tries + 1) }}>
        {({ description, total }) => <p>{total > 0 ? `${description} ${verb.explanation}` : description}</p>}
      </Loaded>
      {verb === edit && plan.data?.total !== 0 && (
        <div class="fields">
          <OptionFields anyPool="As it is" />
        </div>
      )}
    </FormDialog>
  );
}
