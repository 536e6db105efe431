import { useState } from "preact/hooks";
import { useCaller, useHealth } from "../api/caller";
import { api } from "../api/clients";
import { capitalized, printable } from "../lib/format";
import { parseId, parseList, parsePairs } from "../lib/parse";
import { go, linkTo } from "../lib/route";
import { OptionFields, readOptions } from "../tasks/options";
import { Choice } from "../ui/choice";
import { Checkbox, Field, Form, type Values } from "../ui/form";
import { Heading } from "../ui/layout";
import { toast } from "../ui/toast";

type Kind = "command" | "call";

const kinds: [string, Kind][] = [
  ["Command", "command"],
  ["Call", "call"],
];

function readWork(kind: Kind, values: Values) {
  if (kind === "call") {
    const payload = new TextEncoder().encode(values.exact("payload"));
    return { case: kind, value: { handler: values.text("handler"), payload } };
  }
  return {
    case: kind,
    value: { shell: values.text("shell"), cwd: values.text("cwd"), env: values.parsed("env", parsePairs) },
  };
}

async function submit(kind: Kind, values: Values) {
  const { task, warning } = await api.tasks.submitTask({
    spec: {
      ...readOptions(values),
      work: readWork(kind, values),
      after: values.parsed("after", (text) => parseList(text).map(parseId)),
      hold: values.isChecked("hold"),
    },
  });
  if (warning) toast(capitalized(printable(warning)), "warn");
  go(linkTo("tasks", task!.id));
}

export function SubmitScreen() {
  const { mayRunCommands, pools } = useCaller();
  const handlers = useHealth()?.handlers ?? [];
  const [kind, setKind] = useState<Kind>(mayRunCommands ? "command" : "call");
  // A disabled fieldset keeps what was typed, and is not validated.
  const onlyFor = (only: Kind) => ({ hidden: kind !== only, disabled: kind !== only });
  return (
    <div class="narrow">
      <Heading title="Submit a task">
        {mayRunCommands && <Choice label="Kind" options={kinds} value={kind} onChange={setKind} />}
      </Heading>
      <section class="panel padded">
        <Form action="Submit" onSubmit={(values) => submit(kind, values)}>
          <div class="fields">
            {" "}
            <fieldset {...onlyFor("command")}>
              <Field name="shell" label="Shell command" rows={4} required hint="Run by /bin/sh" />
            </fieldset>
            <fieldset {...onlyFor("call")}>
              <Field name="handler" label="Handler" suggestions={handlers} required />
              <Field name="payload" label="Payload" rows={4} />
            </fieldset>
            <OptionFields anyPool={pools.length === 0 ? "The default" : undefined} />
            <fieldset {...onlyFor("command")}>
              <Field name="env" label="Variables" rows={2} hint="NAME=VALUE on each line" />
              <Field name="cwd" label="Directory" hint="An absolute path" />
            </fieldset>
            <Field name="after" label="After" hint="Ids that must succeed first" />
          </div>
          <Checkbox name="hold" label="Hold it until it is released" />
        </Form>
      </section>
    </div>
  );
}
