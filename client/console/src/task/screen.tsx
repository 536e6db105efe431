import { type Task, TaskState } from "poold/task_pb";
import { useState } from "preact/hooks";
import { useCaller } from "../api/caller";
import { api } from "../api/clients";
import { useQuery } from "../api/query";
import { capitalized, count, printable } from "../lib/format";
import { parseId } from "../lib/parse";
import { go, linkTo } from "../lib/route";
import { OutputPanel } from "../output/panel";
import { nameOf, workOf } from "../tasks/describe";
import { stateOf, unstarted } from "../tasks/states";
import { reasonOf } from "../tasks/table";
import { VerbDialog } from "../tasks/verb-dialog";
import { hold, type Outcome, release, retry, type Verb, verbs } from "../tasks/verbs";
import { Badge, toneOf } from "../ui/badge";
import { openDialog } from "../ui/dialog";
import { Empty, Heading, Loaded, Panel } from "../ui/layout";
import { Meter } from "../ui/meter";
import { Attempts } from "./attempts";
import { Details } from "./details";
import { concerns, Dependencies, Dependents } from "./relatives";

export function TaskScreen({ id }: { id: string }) {
  const query = useQuery(
    id,
    async (options) => (await api.tasks.getTask({ id: parseId(id) }, options)).task!,
    (change, task) => concerns(change, [task.id]),
  );
  return <Loaded query={query}>{(task) => <TaskPage task={task} />}</Loaded>;
}

function TaskPage({ task }: { task: Task }) {
  const isOwn = useCaller().controls(task);
  const [chosen, setChosen] = useState<number>();
  const latest = task.attempts.length;
  const shown = chosen ?? latest;
  const attempt = task.attempts[shown - 1];
  const beside = (
    <>
      <span class="subtitle">{nameOf(task) || <code>{workOf(task.spec)}</code>}</span>
      <Badge state={stateOf(task)} />
    </>
  );
  return (
    <>
      <Heading title={`Task ${task.id}`} beside={beside}>
        {isOwn && <Actions task={task} />}
      </Heading>
      {unstarted.includes(task.state) ? <WhyItWaits id={task.id} /> : <Status task={task} />}
      {attempt && isOwn && (
        <OutputPanel
          key={shown}
          title={latest > 1 ? `Output of attempt ${shown}` : "Output"}
          source={{ id: task.id, attempt: shown }}
          totalBytes={attempt.state === TaskState.RUNNING ? undefined : attempt.outputBytes}
        />
      )}
      {attempt && !isOwn && (
        <Panel title="Output">
          <Empty title="The output is private">Only the task's owner and admins may read it.</Empty>
        </Panel>
      )}
      {attempt && (
        <Attempts
          task={task}
          shown={shown}
          onShow={isOwn ? (number) => setChosen(number === latest ? undefined : number) : undefined}
        />
      )}
      <div class="columns">
        <Dependencies task={task} />
        <Dependents task={task} />
      </div>
      <Details task={task} />
    </>
  );
}

function Actions({ task }: { task: Task }) {
  const applies = (verb: Verb) => verb.states.includes(task.state) && verb !== (task.held ? hold : release);
  function confirm(verb: Verb) {
    const showRenewal = ({ ids: [id] }: Outcome) => id && go(linkTo("tasks", id));
    openDialog(<VerbDialog verb={verb} scope={[task]} onDone={verb === retry ? showRenewal : undefined} />);
  }
  return (
    <>
      {verbs.filter(applies).map((verb) => (
        <button key={verb.title} onClick={() => confirm(verb)}>
          {verb.title}
        </button>
      ))}
    </>
  );
}

function WhyItWaits({ id }: { id: bigint }) {
  // Any change may matter: to other tasks, to its pool or to a node.
  const why = useQuery(
    `${id}`,
    (options) => api.tasks.explainTask({ id }, options),
    () => true,
  );
  return (
    <Loaded query={why}>
      {({ explanation }) => (
        <p class="notice" data-tone="warn">
          {capitalized(printable(explanation))}
        </p>
      )}
    </Loaded>
  );
}

function Status({ task }: { task: Task }) {
  if (task.progress) {
    const { done, total, message } = task.progress;
    return (
      <Meter
        label={printable(message) || "Progress"}
        total={Number(total)}
        parts={[{ value: Number(done), tone: "busy" }]}
      >
        <b>{count(done)}</b> {total > 0 && `of ${count(total)}`}
      </Meter>
    );
  }
  const reason = reasonOf(task);
  return reason ? (
    <p class="notice" data-tone={toneOf(stateOf(task))}>
      {reason}
    </p>
  ) : null;
}
