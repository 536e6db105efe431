import { useState } from "preact/hooks";
import { useCaller } from "../api/caller";
import { lastChange, usePools } from "../api/feed";
import { count } from "../lib/format";
import { tasksLink } from "../lib/route";
import { ActivityPanel } from "../pool/activity";
import { TaskFigures } from "../pool/figures";
import { useNewestTasks } from "../tasks/queries";
import { TaskTable } from "../tasks/table";
import { Empty, Heading, Loaded, Panel } from "../ui/layout";
import { ResourceMeters } from "../ui/meter";
import { PoolCard } from "./pool-card";
import { Problems, problemOf } from "./problems";

// Each card reads its own activity.
const cardsAtOnce = 12;
const runningShown = 8;

export function OverviewScreen() {
  const [cards, setCards] = useState(cardsAtOnce);
  const pools = usePools().toSorted((a, b) => Number(!problemOf(a)) - Number(!problemOf(b)));
  const resources = lastChange.value?.resources ?? [];
  return (
    <>
      <Heading title="Overview">
        <ResourceMeters resources={resources} />
      </Heading>
      <Problems pools={pools} />
      <TaskFigures pools={pools} />
      <div class="cards">
        {pools.slice(0, cards).map((pool) => (
          <PoolCard key={pool.name} pool={pool} />
        ))}
      </div>
      {pools.length > cards && (
        <button onClick={() => setCards(cards + cardsAtOnce)}>
          More pools ({count(pools.length - cards)})
        </button>
      )}
      <ActivityPanel pool="" />
      <RunningNow />
    </>
  );
}

function RunningNow() {
  const { maySubmit } = useCaller();
  const running = useNewestTasks(new URLSearchParams({ state: "running" }), runningShown);
  return (
    <Panel title="Running now" actions={<a href={tasksLink({})}>All tasks</a>}>
      <Loaded query={running}>
        {({ tasks }) =>
          tasks.length > 0 ? (
            <TaskTable tasks={tasks} />
          ) : (
            <Empty title="Nothing is running">
              {maySubmit && (
                <>
                  <a href="#/submit">Submit a task</a>, or try <code>poolctl run -- echo hello</code>.
                </>
              )}
            </Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}
