import { type Node, NodeState } from "poold/node_service_pb";
import { useCaller } from "../api/caller";
import { allPages, api } from "../api/clients";
import { useQuery } from "../api/query";
import { count, pairs, plural, printable, word } from "../lib/format";
import { tasksLink } from "../lib/route";
import { ActionButton } from "../ui/action-button";
import { Badge } from "../ui/badge";
import { FormDialog, openDialog } from "../ui/dialog";
import { Empty, Facts, Heading, Loaded } from "../ui/layout";
import { Meter, ResourceMeters } from "../ui/meter";
import { Relative } from "../ui/time";
import { toast } from "../ui/toast";

export function useNodes() {
  return useQuery(
    "nodes",
    async (options) =>
      (await allPages((page) => api.nodes.listNodes(page, options))).flatMap(({ nodes }) => nodes),
    (change) => change.nodesChanged,
  );
}

export function NodesScreen() {
  const query = useNodes();
  return (
    <>
      <Heading title="Nodes" />
      <Loaded query={query}>
        {(nodes) =>
          nodes.length === 0 ? (
            <Empty title="No node has joined">
              Nothing runs until a machine joins, with <code>poold --join</code>.
            </Empty>
          ) : (
            <div class="cards">
              {nodes.map((node) => (
                <NodeCard key={node.name} node={node} />
              ))}
            </div>
          )
        }
      </Loaded>
    </>
  );
}

const isConnected = ({ state }: Node) => state <= NodeState.DRAINED;

function NodeCard({ node }: { node: Node }) {
  const { name, slots, runningCount } = node;
  return (
    <section class="panel card" aria-label={name}>
      <header>
        <h2>{name}</h2>
        <Badge state={word(NodeState, node.state)} />
      </header>
      <div class="gauges">
        <Meter label="Tasks" total={slots} parts={[{ value: runningCount, tone: "busy" }]}>
          <b>{count(runningCount)}</b> {slots > 0 ? `of ${plural(slots, "slot")}` : "with no limit"}
        </Meter>
        <ResourceMeters resources={node.resources} />
      </div>
      <Facts
        facts={{
          Pools: node.pools.join(", ") || "all",
          Labels: printable(pairs(node.labels).join(", ")),
          Handlers: printable(node.handlers.join(", ")),
          Version: `${printable(node.version)}${node.server ? ", the server's own machine" : ""}`,
          "Last seen": !isConnected(node) && <Relative time={node.lastSeenTime} />,
        }}
      />
      <footer>
        <a href={tasksLink({ node: name })}>Its tasks</a>
        <div class="actions">{useCaller().mayManageDaemon && <Actions node={node} />}</div>
      </footer>
    </section>
  );
}

function Actions({ node }: { node: Node }) {
  const { name, state } = node;
  const confirm = (
    action: string,
    effect: string,
    call: typeof api.nodes.removeNode | typeof api.nodes.drainNode,
  ) =>
    openDialog(
      <FormDialog title={`${action} ${name}`} action={action} onSubmit={() => call({ name })}>
        <p>{effect}</p>
      </FormDialog>,
    );
  if (state === NodeState.DRAINING || state === NodeState.DRAINED) {
    const resume = () => api.nodes.resumeNode({ name }).then(() => toast(`Resumed ${name}`));
    return <ActionButton action={resume}>Resume</ActionButton>;
  }
  if (state === NodeState.LOST || state === NodeState.STOPPED) {
    const effect = "The daemon forgets this node. It can join again.";
    return <button onClick={() => confirm("Remove", effect, api.nodes.removeNode)}>Remove</button>;
  }
  const effect = `${plural(node.runningCount, "running task")} will finish. It takes no new ones until it is resumed.`;
  return <button onClick={() => confirm("Drain", effect, api.nodes.drainNode)}>Drain</button>;
}
