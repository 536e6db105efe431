#include "service/nodes.h"

#include "engine/fleet.h"
#include "engine/pools.h"
#include "engine/remote_nodes.h"
#include "engine/rolls.h"
#include "model/refusal.h"
#include "service/driver.h"

namespace poold::service {
namespace {

using engine::State;

Amount used_of(const engine::Inventory& inventory, engine::ResourceId resource) {
  return inventory.sum(resource, inventory.total()) - inventory.sum(resource, inventory.free());
}

v1::Node view_of(const State& state, const engine::Node& node) {
  v1::Node view = node.offer;
  view.set_state(engine::state_of(node));
  view.set_running_count(node.running);
  view.set_server(!node.is_remote);
  set_time(view.mutable_last_seen_time(),
           Duration(node.is_remote ? node.last_seen : wall_clock_now()));
  for (v1::Resource& resource : *view.mutable_resources()) {
    const auto id = state.resource_names.find(resource.name());
    resource.set_used(id ? to_number(used_of(node.inventory, *id)) : 0);
  }
  return view;
}

}  // namespace

v1::ListNodesResponse Nodes::list(const Caller& caller, const v1::ListNodesRequest& request) {
  constexpr std::size_t kPageBytes = 1 << 20;
  return driver_.read([&](const State& state) {
    std::vector<const engine::Node*> nodes;
    engine::for_each_node(state, [&](const engine::Node& node) {
      if (node.name() > request.page_token() && is_listed_for(caller, node)) nodes.push_back(&node);
    });
    std::ranges::sort(nodes, {}, &engine::Node::name);
    v1::ListNodesResponse page;
    std::size_t bytes = 0;
    for (const engine::Node* node : nodes) {
      if (bytes > kPageBytes || std::cmp_equal(page.nodes_size(), page_size(request.page_size()))) {
        page.set_next_page_token(page.nodes().rbegin()->name());
        break;
      }
      bytes += (*page.add_nodes() = view_of(state, *node)).ByteSizeLong();
    }
    return page;
  });
}

v1::Node Nodes::describe(const std::string& name) {
  return driver_.read([&](State& state) { return view_of(state, engine::find_node(state, name)); });
}

void Nodes::set_drained(const std::string& name, bool is_drained) {
  driver_.change([&](State& state) {
    engine::set_drained(state, engine::find_node(state, name), is_drained);
  });
}

std::vector<v1::Resource> Nodes::resources(const Caller& caller, const std::string& pool) {
  std::map<std::string, std::pair<double, double>> sums;  // In thousandths: the total, and used.
  driver_.inspect([&](State& state) {
    const std::vector<engine::Pool*> pools = engine::select_pools(state, caller, pool);
    engine::for_each_node(state, [&](const engine::Node& node) {
      const auto serves = [&](const engine::Pool* its) {
        return served_pool(*its, node) != nullptr;
      };
      if (!engine::is_counted(node) || std::ranges::none_of(pools, serves)) return;
      for (engine::ResourceId id = 0; id < state.resource_names.size(); ++id) {
        const Amount total = node.inventory.sum(id, node.inventory.total());
        if (total == 0) continue;
        auto& sum = sums[state.resource_names.name(id)];
        sum.first += static_cast<double>(total);
        sum.second += static_cast<double>(used_of(node.inventory, id));
      }
    });
  });
  std::vector<v1::Resource> resources;
  for (const auto& [name, sum] : sums) {
    v1::Resource& resource = resources.emplace_back();
    resource.set_name(name);
    resource.set_total(sum.first / kWhole);
    resource.set_used(sum.second / kWhole);
  }
  return resources;
}

bool Nodes::is_idle(const std::string& name, const MailboxPtr& mailbox) {
  return driver_.read([&](State& state) {
    engine::Node& node = engine::find_node(state, name);
    if (node.is_open()) model::refuse(v1::ERROR_REASON_WRONG_STATE, "node {} was resumed", name);
    if (node.running == 0) return true;
    std::erase_if(node.idle_watchers,
                  [&](const MailboxPtr& other) { return other->is_closed() || other == mailbox; });
    node.idle_watchers.push_back(mailbox);
    return false;
  });
}

void Nodes::remove(const std::string& name) {
  driver_.change([&](State& state) { engine::remove_node(state, engine::find_node(state, name)); });
}

std::shared_ptr<const engine::Roll> Nodes::roll(const std::string& handler,
                                                std::function<void()> wake) {
  auto begun = std::make_shared<engine::Roll>();
  begun->wake = std::move(wake);
  driver_.change([&](State& state) { engine::begin_roll(state, handler, begun); });
  return begun;
}

void Nodes::expect(const std::vector<v1::Token>& tokens) {
  std::set<std::string> pools;
  for (const v1::Token& token : tokens) {
    if (token.pools().empty()) pools.insert("");
    pools.insert(token.pools().begin(), token.pools().end());
  }
  driver_.change([&](State& state) {
    state.has_fleet_changed |= std::exchange(state.pools_expecting_nodes, pools) != pools;
  });
}

LinkPtr Nodes::join(const Caller& caller, model::Greeting greeting, std::function<void()> wake) {
  for (const std::string& pool : greeting.offer.pools()) caller.require_pool(pool);
  auto link = std::make_shared<Link>();
  link->wake = std::move(wake);
  greeting.token = caller.owner;
  driver_.change([&](State& state) {
    // A token for some pools must not take the place of a node that serves others.
    const auto known = state.nodes.find(greeting.offer.name());
    const auto is_permitted = [&](const std::string& pool) { return caller.may_see(pool); };
    if (known != state.nodes.end() &&
        !std::ranges::all_of(known->second.offer.pools(), is_permitted)) {
      model::refuse(v1::ERROR_REASON_NOT_PERMITTED,
                    "the name {} belongs to a node of a pool that {} is not for; give this node "
                    "another with --name, or have that one removed",
                    known->first, caller.describe());
    }
    engine::make_room_for_node(state, greeting.offer.name());
    engine::join(state, std::move(greeting), link);
  });
  return link;
}

std::optional<Duration> Nodes::heartbeat(Link& link, bool is_leaving) {
  return driver_.ask([&](State& state) -> std::optional<Duration> {
    engine::Node* node = engine::node_on(state, link);
    if (node == nullptr) return {};
    return engine::on_heartbeat(state, *node, is_leaving);
  });
}

std::optional<std::vector<Link::Order>> Nodes::take_orders(Link& link, std::size_t bytes) {
  return driver_.read([&](const State&) -> std::optional<std::vector<Link::Order>> {
    if (link.is_cut) return {};
    std::vector<Link::Order> orders;
    for (std::size_t taken = 0; !link.orders.empty() && (orders.empty() || taken < bytes);
         link.orders.pop_front()) {
      const Link::Order& next = orders.emplace_back(std::move(link.orders.front()));
      const auto* configure = std::get_if<model::order::Configure>(&next.order);
      taken += sizeof next + (next.task ? next.task->spec().size() : 0) +
               (configure != nullptr ? configure->pool->config.ByteSizeLong() : 0);
    }
    return orders;
  });
}

void Nodes::report(Link& link, std::span<model::RemoteReport> reports) {
  driver_.change([&](State& state) {
    engine::Node* node = engine::node_on(state, link);
    if (node == nullptr) return;
    for (model::RemoteReport& report : reports) engine::on_report(state, *node, report);
  });
}

std::optional<Nodes::OutputRules> Nodes::output_rules(Link& link, model::AttemptId id) {
  return driver_.read([&](State& state) -> std::optional<OutputRules> {
    const engine::Node* node = engine::node_on(state, link);
    const engine::Task* task = node != nullptr ? engine::attempt_on(state, *node, id) : nullptr;
    if (task == nullptr) return {};
    return OutputRules{task->pool()->profile->output_limit_for(task->spec()), task->durable};
  });
}

bool Nodes::is_cut(const Link& link) {
  return driver_.read([&](const State&) { return link.is_cut; });
}

void Nodes::disconnect(Link& link) {
  driver_.change([&](State& state) {
    if (engine::Node* node = engine::node_on(state, link)) engine::disconnect(state, *node);
  });
}

}  // namespace poold::service
