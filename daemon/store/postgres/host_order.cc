#include "store/postgres/host_order.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <libpq-fe.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>

namespace poold::store::postgres {
namespace {

constexpr std::string_view kDefaultPort = "5432";

using Entries = std::vector<std::string>;

Entries entries_of(const std::string& list) {
  return list.empty() ? Entries() : Entries(absl::StrSplit(list, ','));
}

std::string list_of(const Entries& entries) { return absl::StrJoin(entries, ","); }

Entries starting_at(std::size_t first, Entries entries) {
  if (first < entries.size()) std::rotate(entries.begin(), entries.begin() + first, entries.end());
  return entries;
}

// None for a Unix socket, or if the look-up fails. libpq then says why.
Entries addresses_of(const std::string& host) {
  if (host.empty() || host.starts_with('/') || host.starts_with('@')) return {};
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return {};
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, &freeaddrinfo);
  Entries addresses;
  for (; found != nullptr; found = found->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    addresses.emplace_back(text.data());
  }
  return addresses;
}

// Whether libpq's variables give an address, or a list of hosts or ports.
bool environment_chooses_hosts() {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> defaults(PQconndefaults(),
                                                                              &PQconninfoFree);
  if (!defaults) return false;
  for (const PQconninfoOption* option = defaults.get(); option->keyword != nullptr; ++option) {
    const std::string_view key = option->keyword;
    const std::size_t entries = option->val != nullptr ? entries_of(option->val).size() : 0;
    if (key == "hostaddr" ? entries > 0 : (key == "host" || key == "port") && entries > 1) {
      return true;
    }
  }
  return false;
}

}  // namespace

HostOrder::HostOrder(std::map<std::string, std::string> options) {
  // The three lists must stay in step, so none is changed if one may come from outside the URL.
  if (!options["service"].empty() || environment_chooses_hosts()) return;
  hosts_ = entries_of(options["host"]);
  addresses_ = entries_of(options["hostaddr"]);
  ports_ = entries_of(options["port"]);
}

HostOrder::Lists HostOrder::lists() const {
  const Server start = first();
  Entries hosts = starting_at(start.place, hosts_);
  Entries addresses = starting_at(start.place, addresses_);
  Entries ports = starting_at(start.place, ports_);
  if (addresses.empty() && !hosts.empty()) {
    addresses = addresses_of(hosts.front());
    std::rotate(addresses.begin(), std::ranges::find(addresses, start.address), addresses.end());
    if (!addresses.empty()) {
      const std::size_t copies = addresses.size() - 1;
      hosts.insert(hosts.begin(), copies, hosts.front());
      if (ports.size() > 1) ports.insert(ports.begin(), copies, ports.front());
      addresses.resize(hosts.size());  // libpq looks up the other hosts, if it gets to them.
    }
  }
  return {list_of(hosts), list_of(addresses), list_of(ports)};
}

HostOrder::Server HostOrder::first() const {
  const MutexLock lock(mutex_);
  return first_;
}

void HostOrder::put_first(Server server, std::uint32_t timeline) {
  const MutexLock lock(mutex_);
  if (timeline < timeline_) return;
  first_ = std::move(server);
  timeline_ = timeline;
}

void HostOrder::put_first(const pg_conn* connected, std::uint32_t timeline) {
  for (std::size_t place = 0; place < std::max(hosts_.size(), addresses_.size()); ++place) {
    const auto fits = [place](const Entries& entries, std::string_view used) {
      return place >= entries.size() || entries[place].empty() || entries[place] == used;
    };
    const auto port = [](std::string_view given) { return given.empty() ? kDefaultPort : given; };
    if (fits(hosts_, PQhost(connected)) && fits(addresses_, PQhostaddr(connected)) &&
        (place >= ports_.size() || port(ports_[place]) == port(PQport(connected)))) {
      return put_first({place, PQhostaddr(connected)}, timeline);
    }
  }
}

}  // namespace poold::store::postgres
