#include "fleet/orders.h"

namespace poold::fleet {

void OrderWriter::add(const model::Order& order, wire::Orders& batch) {
  std::visit([&](const auto& particular) { this->write(particular, batch); }, order);
}

void OrderWriter::write(const model::order::Start& order, wire::Orders& batch) {
  const model::Assignment& assignment = order.assignment;
  // A node can still hold attempts of a pool that it has stopped serving.
  if (!configured_.contains(assignment.pool->name)) {
    write(model::order::Configure{assignment.pool}, batch);
  }
  wire::Start& start = *batch.add_orders()->mutable_start();
  set_id(start.mutable_id(), assignment.id);
  start.set_spec(assignment.spec->serialized());
  start.set_holds_slot(assignment.holds_slot);
  start.set_may_be_retried(assignment.may_be_retried);
  for (const model::Grant& grant : assignment.grants) grant.copy_to(*start.add_grants());

  const model::Owner& owner = assignment.spec->owner();
  start.mutable_owner()->set_id(owner.id);
  start.mutable_owner()->set_name(owner.name);
  start.mutable_owner()->set_untrusted(owner.untrusted);
  if (owner.uid) start.mutable_owner()->set_uid(*owner.uid);
}

void OrderWriter::write(const model::order::Configure& order, wire::Orders& batch) {
  const model::PoolProfile& pool = *order.pool;
  configured_.insert(pool.name);
  wire::Configure& configure = *batch.add_orders()->mutable_configure();
  configure.set_pool(pool.name);
  *configure.mutable_config() = pool.config;
  configure.set_user(pool.user);
  configure.set_handlers_only(pool.handlers_only);
  configure.set_kill_grace(pool.settings->kill_grace.count());
  configure.set_max_payload_bytes(pool.settings->limits.max_payload_bytes);
  configure.set_max_output_bytes(pool.settings->limits.max_output_bytes);
}

void OrderWriter::write(const model::order::Stop& order, wire::Orders& batch) {
  wire::Stop& stop = *batch.add_orders()->mutable_stop();
  set_id(stop.mutable_id(), order.id);
  stop.set_cause(static_cast<wire::StopCause>(order.cause));
}

void OrderWriter::write(const model::order::Release& order, wire::Orders& batch) {
  set_id(batch.add_orders()->mutable_release(), order.id);
}

void OrderWriter::write(const model::order::Prestart& order, wire::Orders& batch) {
  wire::PoolSlots& prestart = *batch.add_orders()->mutable_prestart();
  prestart.set_pool(order.pool);
  prestart.set_slots(order.slots);
}

void OrderWriter::write(const model::order::Shrink& order, wire::Orders& batch) {
  wire::PoolSlots& shrink = *batch.add_orders()->mutable_shrink();
  shrink.set_pool(order.pool);
  shrink.set_slots(order.slots);
}

void OrderWriter::write(const model::order::Roll& order, wire::Orders& batch) {
  wire::Roll& roll = *batch.add_orders()->mutable_roll();
  roll.set_id(order.id);
  roll.set_handler(order.handler);
}

v1::TaskSpec spec_of(const wire::Start& start) {
  v1::TaskSpec message;
  if (!message.ParseFromString(start.spec()) || message.work_case() == v1::TaskSpec::WORK_NOT_SET) {
    throw std::invalid_argument("its spec is unreadable");
  }
  return message;
}

model::Owner owner_of(const wire::Start& start) {
  const wire::Owner& owner = start.owner();
  return {owner.id(), owner.name(), owner.untrusted(),
          owner.has_uid() ? std::optional(owner.uid()) : std::nullopt};
}

model::Assignment assignment_of(const wire::Start& start, const model::Spec& spec,
                                model::ProfilePtr pool) {
  model::Assignment assignment{.id = id_of(start.id()),
                               .spec = &spec,
                               .pool = std::move(pool),
                               .holds_slot = start.holds_slot(),
                               .may_be_retried = start.may_be_retried()};
  for (const v1::Grant& grant : start.grants()) {
    assignment.grants.push_back(model::Grant::from(grant));
  }
  return assignment;
}

}  // namespace poold::fleet
