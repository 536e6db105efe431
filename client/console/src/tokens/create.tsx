import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { Role } from "poold/daemon_service_pb";
import { api } from "../api/clients";
import { parseList, parseSeconds } from "../lib/parse";
import { CloseButton, Dialog, FormDialog, openDialog } from "../ui/dialog";
import { Checkbox, Field, type Values } from "../ui/form";
import { toast, toastError } from "../ui/toast";

const roles: Record<string, Role> = {
  viewer: Role.VIEWER,
  submitter: Role.SUBMITTER,
  admin: Role.ADMIN,
  node: Role.NODE,
};

export function CreateDialog({ onCreated }: { onCreated: () => void }) {
  async function create(values: Values) {
    const token = {
      name: values.text("name"),
      role: roles[values.exact("role")],
      pools: values.parsed("pools", parseList),
      allowCommands: values.isChecked("commands"),
      expireTime: values.parsed("expires", (text) =>
        timestampFromMs(Math.round(Date.now() + 1000 * parseSeconds(text))),
      ),
    };
    const { secret } = await api.daemon.createToken({ token });
    onCreated();
    openDialog(<SecretDialog secret={secret} />);
  }
  return (
    <FormDialog title="Create a token" action="Create" onSubmit={create}>
      <div class="fields">
        <Field name="name" label="Name" required />
        <Field name="role" label="Role" options={Object.keys(roles)} />
        <Field name="pools" label="Pools" hint="With commas; empty means all" />
        <Field name="expires" label="Expires after" hint="As in 90d; empty means never" />
        <Checkbox name="commands" label="As a submitter, it may run commands too" />
      </div>
    </FormDialog>
  );
}

function SecretDialog({ secret }: { secret: string }) {
  const copy = () => navigator.clipboard.writeText(secret).then(() => toast("Copied the token"), toastError);
  return (
    <Dialog title="The new token">
      <p>Copy it now. The daemon keeps only its hash, and cannot show it again.</p>
      <pre class="secret">{secret}</pre>
      <footer class="actions">
        <CloseButton />
        <button class="primary" onClick={() => void copy()}>
          Copy
        </button>
      </footer>
    </Dialog>
  );
}
