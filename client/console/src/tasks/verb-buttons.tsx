import type { TaskGroup } from "poold/task_service_pb";
import { openDialog } from "../ui/dialog";
import { countIn } from "./queries";
import { stateName } from "./states";
import { type Scope, statesReached, VerbDialog } from "./verb-dialog";
import { type Verb, verbs } from "./verbs";

interface Props {
  scope: Scope;
  /** For a filter, its tasks in every state. A verb that would reach none of them is greyed out. */
  counts?: TaskGroup[];
  onDone?: () => void;
}

export function VerbButtons({ scope, counts, onDone }: Props) {
  function applies(verb: Verb) {
    if (Array.isArray(scope)) return scope.some(({ state }) => verb.states.includes(state));
    const named = scope.get("state")?.split(",");
    const filtered = verb.states.filter((state) => named?.includes(stateName(state)));
    const reached = named ? filtered : statesReached(verb, []);
    return reached.length > 0 && (!counts || countIn(counts, reached.map(stateName).join()) > 0);
  }
  return (
    <>
      {verbs.map((verb) => (
        <button
          disabled={!applies(verb)}
          onClick={() => openDialog(<VerbDialog {...{ verb, scope, onDone }} />)}
        >
          {verb.title}
        </button>
      ))}
    </>
  );
}
