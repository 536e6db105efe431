import { Role, type Token } from "poold/daemon_service_pb";
import { allPages, api } from "../api/clients";
import { useQuery } from "../api/query";
import { word } from "../lib/format";
import { tasksLink } from "../lib/route";
import { FormDialog, openDialog } from "../ui/dialog";
import { Empty, Heading, Loaded } from "../ui/layout";
import { type Column, Table } from "../ui/table";
import { Relative } from "../ui/time";
import { toast } from "../ui/toast";
import { CreateDialog } from "./create";

const columns: Column<Token>[] = [
  { title: "Name", cell: ({ name }) => <a href={tasksLink({ owner: name })}>{name}</a> },
  {
    title: "Role",
    cell: ({ role, allowCommands }) => word(Role, role) + (allowCommands ? ", with commands" : ""),
  },
  { title: "Pools", class: "wide minor", cell: ({ pools }) => pools.join(", ") || "all" },
  { title: "Created", class: "number minor dim", cell: (token) => <Relative time={token.createTime} /> },
  { title: "Last used", class: "number minor dim", cell: (token) => <Relative time={token.lastUseTime} /> },
  {
    title: "Expires",
    class: "number minor dim",
    cell: ({ expireTime }) => (expireTime ? <Relative time={expireTime} /> : "never"),
  },
];

export function TokensScreen() {
  const query = useQuery(
    "tokens",
    async (options) =>
      (await allPages((page) => api.daemon.listTokens(page, options))).flatMap(({ tokens }) => tokens),
    // The feed does not say when tokens change, but its heartbeat comes every 15 seconds.
    () => true,
  );
  const revoking: Column<Token> = {
    title: "",
    class: "number",
    cell: ({ name }) => (
      <button
        class="small"
        onClick={() => openDialog(<RevokeDialog name={name} onRevoked={query.refresh} />)}
      >
        Revoke
      </button>
    ),
  };
  return (
    <>
      <Heading title="Tokens">
        <button class="primary" onClick={() => openDialog(<CreateDialog onCreated={query.refresh} />)}>
          Create a token
        </button>
      </Heading>
      <section class="panel">
        <Loaded query={query}>
          {(tokens) =>
            tokens.length > 0 ? (
              <Table rows={tokens} keyOf={({ name }) => name} columns={[...columns, revoking]} />
            ) : (
              <Empty title="No tokens">A token lets a person, a program or a node in from elsewhere.</Empty>
            )
          }
        </Loaded>
      </section>
    </>
  );
}

function RevokeDialog({ name, onRevoked }: { name: string; onRevoked: () => void }) {
  async function revoke() {
    await api.daemon.revokeToken({ name });
    toast(`Revoked ${name}`);
    onRevoked();
  }
  return (
    <FormDialog title={`Revoke ${name}`} action="Revoke" isDangerous onSubmit={revoke}>
      <p>It stops working at once, on open calls too, and its schedules stop. This cannot be undone.</p>
    </FormDialog>
  );
}
