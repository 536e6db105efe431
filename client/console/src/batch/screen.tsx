import { timestampMs } from "@bufbuild/protobuf/wkt";
import { useCaller } from "../api/caller";
import { useQuery, whenTasksChange } from "../api/query";
import { count, duration, printable } from "../lib/format";
import { tasksLink } from "../lib/route";
import { changed, filterOf } from "../tasks/filter";
import { countIn, groupByState, readPage } from "../tasks/queries";
import { ended, parseState, stateGroups, stateName } from "../tasks/states";
import { VerbButtons } from "../tasks/verb-buttons";
import { toneOf } from "../ui/badge";
import { Empty, Figure, Heading, Loaded } from "../ui/layout";
import { Meter } from "../ui/meter";
import { useNow } from "../ui/time";
import { Results } from "./results";

async function readProgress(params: URLSearchParams, options: { signal: AbortSignal }) {
  const filter = filterOf(params);
  const [groups, first] = await Promise.all([
    groupByState(filter, options),
    readPage({ filter }, 1, options),
  ]);
  const ends = groups.filter(({ values }) => ended.includes(parseState(values[0]!)));
  const times = [
    first.tasks[0]?.attempts[0]?.startTime,
    ...ends.flatMap((group) => [group.firstTime, group.lastTime]),
  ]
    .filter((time) => time !== undefined)
    .map(timestampMs);
  return { groups, start: Math.min(...times), lastEnd: Math.max(...times) };
}

type Progress = Awaited<ReturnType<typeof readProgress>>;

/** A batch is the tasks that have the label batch=NAME. */
export function BatchScreen({ name }: { name: string }) {
  const { maySubmit } = useCaller();
  const params = new URLSearchParams({ label: `batch=${name}` });
  const progress = useQuery(name, (options) => readProgress(params, options), whenTasksChange);
  if (progress.data?.groups.length === 0) {
    return (
      <Empty title={`There is no batch named ${printable(name)}`}>
        <code>poolctl batch</code> makes one. Its tasks may also have left the history.
      </Empty>
    );
  }
  return (
    <>
      <Heading title="Batch" beside={<span class="subtitle">{printable(name)}</span>}>
        {maySubmit && <VerbButtons scope={params} counts={progress.data?.groups} />}
      </Heading>
      <Loaded query={progress}>{(data) => <Summary progress={data} params={params} />}</Loaded>
      <Results params={params} />
    </>
  );
}

/** At the pace that it has kept since its first task started. */
function timeLeft({ groups, start, lastEnd }: Progress, done: number, now: number) {
  const left = countIn(groups) - done;
  if (left === 0) return `took ${duration((lastEnd - start) / 1000)}`;
  const ran = done - countIn(groups, "cancelled,discarded");
  if (countIn(groups, "running") === 0) return "none is running";
  if (ran === 0) return "no estimate until a task has ended";
  return `about ${duration(Math.ceil(((now - start) / 1000 / ran) * left))} left`;
}

function Summary({ progress, params }: { progress: Progress; params: URLSearchParams }) {
  const now = useNow();
  const { groups } = progress;
  const total = countIn(groups);
  const done = countIn(groups, ended.map(stateName).join());
  const parts = [...ended.map(stateName), "running"].map((state) => ({
    value: countIn(groups, state),
    tone: toneOf(state),
  }));
  return (
    <>
      <section class="panel progress" aria-label="Progress">
        <Meter label={`${count(done)} of ${count(total)} ended`} total={total} parts={parts}>
          {Math.floor((100 * done) / total)}% · {timeLeft(progress, done, now)}
        </Meter>
      </section>
      <div class="figures">
        {stateGroups.map(([title, state]) => (
          <Figure
            label={title}
            href={tasksLink(changed(params, { state }))}
            tone={title === "Failed" && countIn(groups, state) > 0 ? "bad" : undefined}
          >
            {count(countIn(groups, state))}
          </Figure>
        ))}
      </div>
    </>
  );
}
