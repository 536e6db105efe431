// The options that a task is submitted with, and that an edit can change.
import { usePools } from "../api/feed";
import { parseCount, parseDuration, parseInteger, parsePairs, parseResources } from "../lib/parse";
import { Field, type Values } from "../ui/form";

export function readOptions(values: Values) {
  return {
    pool: values.text("pool"),
    name: values.text("name"),
    priority: values.parsed("priority", parseInteger),
    timeout: values.parsed("timeout", parseDuration),
    retries: values.parsed("retries", parseCount),
    delay: values.parsed("delay", parseDuration),
    key: values.text("key"),
    resources: values.parsed("resources", parseResources),
    labels: values.parsed("labels", parsePairs),
  };
}

/** `anyPool` names the choice of no pool. */
export function OptionFields({ anyPool }: { anyPool?: string }) {
  const pools = usePools().map(({ name }) => name);
  return (
    <>
      <Field name="name" label="Name" />
      <Field name="pool" label="Pool" options={pools} placeholder={anyPool} />
      <Field name="priority" label="Priority" hint="Higher runs first" />
      <Field name="timeout" label="Timeout" hint="For each attempt, as in 10m" />
      <Field name="retries" label="Retries" hint="Further attempts after a failure" />
      <Field name="delay" label="Delay" hint="From now, as in 1h30m" />
      <Field name="resources" label="Resources" hint="As in cpus=2 mem=4GiB" />
      <Field name="key" label="Key" hint="Shares the pool's limits per key" />
      <Field name="labels" label="Labels" rows={2} hint="KEY=VALUE on each line" />
    </>
  );
}
