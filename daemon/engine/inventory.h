#pragma once

#include <absl/container/inlined_vector.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/progress.h"
#include "poold/v1/node_service.pb.h"

namespace poold::engine {

using ResourceId = std::size_t;
using ResourceSet = std::uint64_t;  // A bit for each id.

constexpr ResourceSet set_of(ResourceId resource) { return ResourceSet{1} << resource; }

// Numbers the resources that nodes have offered since the server started.
class ResourceNames {
 public:
  static constexpr std::size_t kMost = 64;

  std::optional<ResourceId> find(const std::string& name) const;
  // Nothing if there are too many.
  std::optional<ResourceId> add(const std::string& name);
  const std::string& name(ResourceId id) const { return names_[id]; }
  std::size_t size() const { return names_.size(); }

 private:
  std::vector<std::string> names_;
};

struct Need {
  ResourceId resource;
  Amount amount;

  bool operator==(const Need&) const = default;
};

using Needs = absl::InlinedVector<Need, 3>;

// One node's resources, and how much of each is not granted.
class Inventory {
 public:
  // An amount for each summed resource and each device. Callers work out on a copy what would be
  // left. A level is negative while more is granted than a shrunken node has.
  using Levels = absl::InlinedVector<Amount, 12>;

  Inventory() = default;
  Inventory(const v1::Node& offer, ResourceNames& names);

  const Levels& total() const { return total_; }
  const Levels& free() const { return free_; }
  Amount sum(ResourceId resource, const Levels& levels) const;

  // Which of the needs the levels cannot meet.
  ResourceSet lacking(const Needs& needs, const Levels& levels) const;
  // Of which of these resources nothing at all is left.
  ResourceSet exhausted(const Needs& needs, const Levels& levels) const;
  // Takes as much of the needs out of the levels as is there. Returns the fractions that were not,
  // added up.
  double set_aside(const Needs& needs, Levels& levels) const;

  // For needs that the levels meet. `user` stands for a pool's warm workers of one handler, which
  // get the devices that they had before if they can. It is zero for all else.
  model::Grants choose(const Needs& needs, const Levels& levels, std::size_t user) const;
  // For grants that are taken: whether the node still has all of them, and none is overdrawn.
  bool covers(const model::Grants& grants) const;
  // These pass over what the node no longer has.
  void take(const model::Grants& grants, std::size_t user);
  void give_back(const model::Grants& grants) { give_back(grants, free_); }
  void give_back(const model::Grants& grants, Levels& levels) const;

 private:
  struct Stock {
    std::string name;
    std::size_t first = 0;  // In the levels.
    std::size_t count = 0;
    std::vector<std::string> devices;
  };

  const Stock& stock(ResourceId resource) const {
    return stocks_[std::min(resource, stocks_.size() - 1)];
  }
  static bool has_devices_for(Amount amount, std::span<const Amount> devices);
  template <class Visit>
  void for_each_level(const model::Grants& grants, Visit visit) const;

  std::vector<Stock> stocks_{1};  // By id. The last is empty, and stands for all later ones.
  Levels total_;
  Levels free_;
  std::vector<std::size_t> latest_users_;  // Beside the levels.
};

}  // namespace poold::engine
