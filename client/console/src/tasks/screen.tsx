import { messageOf } from "../api/clients";
import { count } from "../lib/format";
import { tasksLink } from "../lib/route";
import { Empty, Heading } from "../ui/layout";
import { Failures } from "./failures";
import { changed, faultIn, showsFailures } from "./filter";
import { FilterBar } from "./filter-bar";
import { TaskList } from "./list";
import { countIn, useStateCounts } from "./queries";
import { stateGroups } from "./states";

export function TasksScreen({ params }: { params: URLSearchParams }) {
  const fault = faultIn(params);
  return (
    <>
      <Heading title="Tasks">
        <a class="button" href="#/batches">
          Batches
        </a>
      </Heading>
      <FilterBar params={params} />
      <section class="panel">
        {fault ? (
          <Empty title={messageOf(fault)}>
            Correct the address, or <a href={tasksLink({})}>clear the filter</a>.
          </Empty>
        ) : (
          <Matches params={params} />
        )}
      </section>
    </>
  );
}

function Matches({ params }: { params: URLSearchParams }) {
  const inAnyState = changed(params, { state: undefined, view: undefined });
  const counts = useStateCounts(inAnyState);
  const isGrouped = showsFailures(params);
  return (
    <>
      <nav class="tabs" aria-label="States" aria-busy={!counts.data && !counts.error}>
        {[["All", undefined] as const, ...stateGroups].map(([title, state]) => (
          <a
            href={tasksLink(changed(inAnyState, { state }))}
            aria-current={!isGrouped && state === (params.get("state") ?? undefined) && "page"}
          >
            {title} <small>{counts.data ? count(countIn(counts.data, state)) : "–"}</small>
          </a>
        ))}
        <a href={tasksLink(changed(inAnyState, { view: "failures" }))} aria-current={isGrouped && "page"}>
          Failures by reason
        </a>
      </nav>
      {isGrouped ? (
        <Failures params={params} />
      ) : (
        <TaskList key={params.toString()} params={params} counts={counts.data} />
      )}
    </>
  );
}
