#include "node/begun_log.h"

#include <fcntl.h>

#include <array>
#include <cstring>

namespace poold::node {
namespace {

// Twice the most that a pool can have reserved, and so have begun without the store knowing.
constexpr std::size_t kEntriesPerRing = 2 * model::kMostReserved;

using Entry = std::array<std::uint64_t, 2>;  // The task, and the attempt's number.

}  // namespace

std::optional<model::Outcome> BegunLog::add(const model::Assignment& call) try {
  if (!call.is_ahead_of_store) return std::nullopt;
  const std::string& pool = call.pool->name;
  const MutexLock lock(mutex_);
  Ring& ring = rings_[pool];
  if (!ring.file) {
    make_private_folders(folder_);
    ring.file = open_file(folder_ / pool, O_WRONLY | O_CREAT);
    fallocate(ring.file.get(), 0, 0,
              kEntriesPerRing * sizeof(Entry));  // For when the disk is full.
  }
  const Entry entry{call.id.task, call.id.number};
  const auto offset = static_cast<off_t>(ring.next++ % kEntriesPerRing * sizeof entry);
  check(pwrite(ring.file.get(), &entry, sizeof entry, offset), "cannot record the call's start");
  return std::nullopt;
} catch (const std::system_error& error) {
  return model::Outcome::failure(error.what());
}

bool BegunLog::contains(const std::string& pool, model::AttemptId id) {
  const MutexLock lock(mutex_);
  auto& found = rings_[pool].found;
  if (!found) {
    found.emplace();
    const std::string bytes = try_read_file(folder_ / pool).value_or("");
    for (std::size_t at = 0; at + sizeof(Entry) <= bytes.size(); at += sizeof(Entry)) {
      Entry entry;
      std::memcpy(&entry, &bytes[at], sizeof entry);
      found->insert({entry[0], static_cast<std::uint32_t>(entry[1])});
    }
  }
  return found->contains(id);
}

}  // namespace poold::node
