import { type Schedule, ScheduleState } from "poold/schedule_service_pb";
import { useCaller } from "../api/caller";
import { allPages, api } from "../api/clients";
import { never, useQuery } from "../api/query";
import { count, printable, word } from "../lib/format";
import { linkTo, tasksLink } from "../lib/route";
import { workOf } from "../tasks/describe";
import { ActionButton } from "../ui/action-button";
import { Badge } from "../ui/badge";
import { CloseButton, Dialog, openDialog } from "../ui/dialog";
import { Empty, Heading, Loaded } from "../ui/layout";
import { type Column, Table } from "../ui/table";
import { Relative } from "../ui/time";
import { toast } from "../ui/toast";

export function useSchedules() {
  return useQuery(
    "schedules",
    async (options) =>
      (await allPages((page) => api.schedules.listSchedules(page, options))).flatMap(
        ({ schedules }) => schedules,
      ),
    (change) => change.schedulesChanged,
  );
}

const columns: Column<Schedule>[] = [
  { title: "Name", cell: ({ name }) => <a href={tasksLink({ label: `schedule=${name}` })}>{name}</a> },
  { title: "State", class: "minor", cell: ({ state }) => <Badge state={word(ScheduleState, state)} /> },
  {
    title: "When",
    class: "minor",
    cell: ({ spec }) => (
      <>
        <code>{printable(spec?.cron ?? "")}</code>
        <span class="aside">{spec?.timeZone}</span>
      </>
    ),
  },
  {
    title: "Next run",
    cell: (schedule) =>
      schedule.nextTime ? (
        <button
          class="link"
          title="Show the next runs"
          onClick={() => openDialog(<NextRuns schedule={schedule} />)}
        >
          <Relative time={schedule.nextTime} />
        </button>
      ) : (
        <span class="faint">{word(ScheduleState, schedule.state)}</span>
      ),
  },
  { title: "Work", class: "wide minor", cell: ({ spec }) => <code>{workOf(spec?.task)}</code> },
  {
    title: "Latest",
    class: "wide minor",
    cell: ({ reason, lastOutcome, lastOutcomeTime, lastTaskId }) => (
      <>
        <a class="plain" href={lastTaskId ? linkTo("tasks", lastTaskId) : undefined}>
          {printable(reason || lastOutcome || "It has not run yet")}
        </a>
        <span class="aside">{lastOutcomeTime && <Relative time={lastOutcomeTime} />}</span>
      </>
    ),
  },
  { title: "Runs", class: "number minor", cell: ({ runCount }) => count(runCount) },
  { title: "", class: "number", cell: (schedule) => <Actions schedule={schedule} /> },
];

export function SchedulesScreen() {
  const query = useSchedules();
  return (
    <>
      <Heading title="Schedules" />
      <section class="panel">
        <Loaded query={query}>
          {(schedules) =>
            schedules.length > 0 ? (
              <Table rows={schedules} keyOf={({ name }) => name} columns={columns} />
            ) : (
              <Empty title="No schedules">
                A schedule submits a task at set times. See <code>poolctl schedule --help</code>.
              </Empty>
            )
          }
        </Loaded>
      </section>
    </>
  );
}

async function runNow(name: string) {
  const { id } = (await api.schedules.runSchedule({ name })).task!;
  toast(
    <>
      {name} made <a href={linkTo("tasks", id)}>task {id}</a>
    </>,
  );
}

function Actions({ schedule }: { schedule: Schedule }) {
  const { name, state } = schedule;
  if (!useCaller().controls(schedule) || state === ScheduleState.STOPPED) return null;
  const isPaused = state === ScheduleState.PAUSED;
  const toggle = isPaused ? api.schedules.resumeSchedule : api.schedules.pauseSchedule;
  return (
    <div class="actions">
      <ActionButton class="small" action={() => toggle({ name })}>
        {isPaused ? "Resume" : "Pause"}
      </ActionButton>
      <ActionButton class="small" action={() => runNow(name)}>
        Run now
      </ActionButton>
    </div>
  );
}

function NextRuns({ schedule: { name, spec } }: { schedule: Schedule }) {
  const request = { cron: spec?.cron, timeZone: spec?.timeZone, count: 10 };
  const preview = useQuery(name, (options) => api.schedules.previewSchedule(request, options), never);
  return (
    <Dialog title={`Next runs of ${name}`}>
      <Loaded query={preview}>
        {({ times }) => <pre>{times.map((time) => time.replace(/T(.{8})/, "  $1  ")).join("\n")}</pre>}
      </Loaded>
      <footer class="actions">
        <CloseButton />
      </footer>
    </Dialog>
  );
}
