#include "api/values.h"
#include "poolctl/arguments.h"
#include "poolctl/overview.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

template <class Request>
void add_node_action(Syntax& node, const std::string& name, const std::string& summary) {
  Syntax verb = node.verb(name, summary, "  poolctl node " + name + " gpu1");
  auto& request = verb.hold<Request>();
  verb.argument("NAME", "The node", Syntax::Count::kOne,
                [&](const std::string& text) { request.set_name(utf8(text, "the name")); });
  if constexpr (requires { request.wait(); })
    verb.flag("--wait", "Return once it runs nothing", [&] { request.set_wait(true); });
  verb.action([&](Session& session) {
    const auto response = session.daemon().call(request);
    if (session.json) {
      print_json(response);
    } else if constexpr (requires { response.node(); }) {
      node_table({response.node()}).flush();
    } else {
      fmt::print("removed node {}\n", printable(request.name()));
    }
    return kSuccess;
  });
}

int list_nodes(Session& session) {
  const std::vector<v1::Node> nodes = all_nodes(session.daemon());
  if (session.json) {
    for (const v1::Node& node : nodes) print_json(node);
  } else {
    node_table(nodes).flush();
  }
  return kSuccess;
}

}  // namespace

void add_node(Syntax& program) {
  Syntax node = program.verb("node", "List, drain, resume or remove the machines that run tasks",
                             "  poolctl node list\n  poolctl node drain gpu1 --wait");
  node.verb("list", "List the nodes", "  poolctl node list").action(&list_nodes);
  add_node_action<v1::DrainNodeRequest>(node, "drain", "Give it no new work; the rest finishes");
  add_node_action<v1::ResumeNodeRequest>(node, "resume", "Undo a drain");
  add_node_action<v1::RemoveNodeRequest>(node, "remove", "Forget a node that has gone");
}

}  // namespace poold::ctl
