#include "store/postgres/host_order.h"

#include <libpq-fe.h>

#include <algorithm>
#include <memory>

namespace poold::store::postgres {
namespace {

constexpr std::string_view kDefaultPort = "5432";

std::vector<std::string> entries_of(std::string_view list) {
  std::vector<std::string> entries(list.empty() ? 0 : 1);
  for (const char letter : list) {
    if (letter == ',') {
      entries.emplace_back();
    } else {
      entries.back() += letter;
    }
  }
  return entries;
}

std::string list_from(std::size_t first, const std::vector<std::string>& entries) {
  std::string list;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (i > 0) list += ',';
    list += entries[(first + i) % entries.size()];
  }
  return list;
}

bool environment_has_list() {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> defaults(PQconndefaults(),
                                                                              &PQconninfoFree);
  if (!defaults) return false;
  for (const PQconninfoOption* option = defaults.get(); option->keyword != nullptr; ++option) {
    const std::string_view key = option->keyword;
    if (key != "host" && key != "hostaddr" && key != "port") continue;
    if (option->val != nullptr && entries_of(option->val).size() > 1) return true;
  }
  return false;
}

}  // namespace

HostOrder::HostOrder(std::map<std::string, std::string> options) {
  // The lists must turn together, which one from outside the URL would not.
  if (!options["service"].empty() || environment_has_list()) return;
  hosts_ = entries_of(options["host"]);
  addresses_ = entries_of(options["hostaddr"]);
  ports_ = entries_of(options["port"]);
}

HostOrder::Lists HostOrder::lists() const {
  const std::size_t place = first();
  if (place == 0) return {};
  return {list_from(place, hosts_), list_from(place, addresses_), list_from(place, ports_)};
}

std::size_t HostOrder::first() const {
  const MutexLock lock(mutex_);
  return first_;
}

void HostOrder::put_first(std::size_t place, std::uint32_t timeline) {
  const MutexLock lock(mutex_);
  if (timeline < timeline_) return;
  first_ = place;
  timeline_ = timeline;
}

void HostOrder::put_first(const pg_conn* connected, std::uint32_t timeline) {
  for (std::size_t place = 0; place < std::max(hosts_.size(), addresses_.size()); ++place) {
    const auto fits = [place](const std::vector<std::string>& entries, std::string_view used) {
      return place >= entries.size() || entries[place].empty() || entries[place] == used;
    };
    const auto port = [](std::string_view given) { return given.empty() ? kDefaultPort : given; };
    if (fits(hosts_, PQhost(connected)) && fits(addresses_, PQhostaddr(connected)) &&
        (place >= ports_.size() || port(ports_[place]) == port(PQport(connected)))) {
      return put_first(place, timeline);
    }
  }
}

}  // namespace poold::store::postgres
