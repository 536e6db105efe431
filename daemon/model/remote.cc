#include "model/remote.h"

#include "common/version.h"

namespace poold::model {

v1::Node offer_of(const config::Settings& settings) {
  v1::Node offer;
  offer.set_name(settings.node.name);
  offer.set_slots(settings.node.slots);
  offer.set_version(release_version());
  offer.mutable_labels()->insert(settings.node.labels.begin(), settings.node.labels.end());
  for (const auto& [name, handler] : settings.handlers) offer.add_handlers(name);
  for (const auto& [name, supply] : settings.node.resources) {
    v1::Resource& resource = *offer.add_resources();
    resource.set_name(name);
    resource.set_total(to_number(supply.amount));
    resource.mutable_devices()->Assign(supply.devices.begin(), supply.devices.end());
  }
  return offer;
}

}  // namespace poold::model
