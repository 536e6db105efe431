import { useQuery, whenTasksChange } from "../api/query";
import { count, printable } from "../lib/format";
import { go, linkTo } from "../lib/route";
import { filterOf } from "../tasks/filter";
import { countIn, groupByState, readPage } from "../tasks/queries";
import { stateGroups } from "../tasks/states";
import { FormDialog, openDialog } from "../ui/dialog";
import { Field } from "../ui/form";
import { Empty, Heading, Loaded } from "../ui/layout";
import { type Column, Table } from "../ui/table";

// The daemon keeps no list of batches, so their names are taken from tasks.
const tasksRead = 500;
const mostShown = 20;

async function readBatches(options: { signal: AbortSignal }) {
  const filterFor = (params: Record<string, string>) => filterOf(new URLSearchParams(params));
  const pages = await Promise.all(
    [filterFor({ state: "running" }), filterFor({})].map((filter) =>
      readPage({ filter, newestFirst: true }, tasksRead, options),
    ),
  );
  const names = new Set(pages.flatMap(({ tasks }) => tasks.flatMap(({ spec }) => spec?.labels.batch || [])));
  const batches = [];
  for (const name of [...names].slice(0, mostShown)) {
    batches.push({ name, groups: await groupByState(filterFor({ label: `batch=${name}` }), options) });
  }
  return batches;
}

type Batch = Awaited<ReturnType<typeof readBatches>>[number];

const columns: Column<Batch>[] = [
  {
    title: "Name",
    class: "wide",
    cell: ({ name }) => <a href={linkTo("batches", name)}>{printable(name)}</a>,
  },
  { title: "Tasks", class: "number", cell: ({ groups }) => count(countIn(groups)) },
  ...stateGroups.map(([title, states]) => ({
    title,
    class: title === "Running" || title === "Failed" ? "number" : "number minor",
    cell: ({ groups }: Batch) => count(countIn(groups, states)),
  })),
];

export function BatchesScreen() {
  const query = useQuery("batches", readBatches, whenTasksChange);
  return (
    <>
      <Heading title="Batches">
        <button onClick={() => openDialog(<OpenByName />)}>Open by name</button>
      </Heading>
      <section class="panel">
        <Loaded query={query}>
          {(batches) =>
            batches.length > 0 ? (
              <Table rows={batches} keyOf={({ name }) => name} columns={columns} />
            ) : (
              <Empty title="No recent batches">
                <code>poolctl batch</code> makes one.
              </Empty>
            )
          }
        </Loaded>
        <footer>
          Up to {mostShown} batches, of the tasks that are running and the newest {tasksRead}
        </footer>
      </section>
    </>
  );
}

function OpenByName() {
  return (
    <FormDialog
      title="Open a batch"
      action="Open"
      onSubmit={(values) => go(linkTo("batches", values.text("name") ?? ""))}
    >
      <Field name="name" label="Name" required />
    </FormDialog>
  );
}
