import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { ownerName } from "../api/caller";
import { usePools } from "../api/feed";
import { printable } from "../lib/format";
import { parsePair } from "../lib/parse";
import { go, replace, route, tasksLink } from "../lib/route";
import { FormDialog, openDialog } from "../ui/dialog";
import { Field, type Values } from "../ui/form";
import { changed } from "./filter";

const typingPauseMilliseconds = 250;
const spans = { "1h": "Last hour", "1d": "Last day", "7d": "Last week" };
/** The parameters that have no control of their own. */
const chips = ["label", "name", "owner", "handler", "node", "reason", "depends_on"];

export function FilterBar({ params }: { params: URLSearchParams }) {
  const pools = Object.fromEntries(usePools().map(({ name }) => [name, name]));
  return (
    <div class="filter-bar">
      <SearchBox search={params.get("search") ?? ""} />
      <Menu params={params} name="pool" any="All pools" options={pools} />
      <Menu params={params} name="since" any="Any time" options={spans} />
      <button onClick={() => openDialog(<MoreFilters params={params} />)}>Add a filter</button>
      {[...params]
        .filter(([name]) => chips.includes(name))
        .map(([name, value]) => {
          const without = changed(params, {});
          without.delete(name, value);
          return (
            <a class="chip removable" href={tasksLink(without)} title="Remove this filter">
              {name.replace("_", " ")}: {printable(name === "owner" ? ownerName(value) : value)}
            </a>
          );
        })}
    </div>
  );
}

function SearchBox({ search }: { search: string }) {
  const input = useRef<HTMLInputElement>(null);
  const sent = useRef("");
  const timer = useRef<number>();
  // Only a search from elsewhere, such as the Back button, replaces what is being typed.
  useLayoutEffect(() => {
    if (search !== sent.current) input.current!.value = sent.current = search;
  }, [search]);
  useEffect(() => () => clearTimeout(timer.current), []);

  function send() {
    sent.current = input.current!.value;
    replace(tasksLink(changed(route.value.params, { search: sent.current || undefined })));
  }
  return (
    <input
      ref={input}
      type="search"
      aria-label="Search tasks"
      placeholder="Search names, commands, labels and output"
      onInput={() => {
        clearTimeout(timer.current);
        timer.current = setTimeout(send, typingPauseMilliseconds);
      }}
    />
  );
}

function Menu(props: {
  params: URLSearchParams;
  name: string;
  any: string;
  options: Record<string, string>;
}) {
  const { params, name } = props;
  const value = params.get(name) ?? "";
  const options = { "": props.any, ...(value && { [value]: value }), ...props.options };
  return (
    <select
      aria-label={name}
      value={value}
      onChange={({ currentTarget }) =>
        go(tasksLink(changed(params, { [name]: currentTarget.value || undefined })))
      }
    >
      {Object.entries(options).map(([option, title]) => (
        <option key={option} value={option}>
          {title}
        </option>
      ))}
    </select>
  );
}

function MoreFilters({ params }: { params: URLSearchParams }) {
  function add(values: Values) {
    const more = changed(params, {});
    for (const name of ["name", "owner", "handler", "node"]) {
      const text = values.text(name);
      if (text) more.set(name, name === "owner" && text === ownerName("") ? "" : text);
    }
    const label = values.parsed("label", parsePair);
    if (label) {
      const replaced = more.getAll("label").find((each) => each.startsWith(`${label[0]}=`));
      if (replaced) more.delete("label", replaced);
      more.append("label", label.join("="));
    }
    go(tasksLink(more));
  }
  return (
    <FormDialog title="Add a filter" action="Filter" onSubmit={add}>
      <div class="fields">
        <Field name="label" label="Label" hint="KEY=VALUE" />
        <Field name="name" label="Name" hint="A pattern, as in build-*" />
        <Field name="owner" label="Owner" />
        <Field name="handler" label="Handler" />
        <Field name="node" label="Node" />
      </div>
    </FormDialog>
  );
}
