#include "node/slots.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

namespace poold::node {
namespace {

// The file is an array of these. One stays after its command has ended, until its row is reused.
struct SlotRow {
  std::uint64_t task = 0;
  std::uint32_t attempt = 0;
  std::uint32_t slot = 0;
  std::array<char, 64> pool{};  // Padded with NUL.
};

// Far above any number of processes. It guards against a damaged file.
constexpr std::uint32_t kHighestSlot = 1 << 22;

// A command runs even if the disk is full. Its number is then safe only until the server ends.
void write_row(const Fd& file, std::size_t index, const SlotRow& row) {
  std::ignore = pwrite(file.get(), &row, sizeof row, static_cast<off_t>(index * sizeof row));
}

std::uint32_t mark(std::vector<bool>& in_use, std::size_t number) {
  if (number >= in_use.size()) in_use.resize(number + 1);
  in_use[number] = true;
  return static_cast<std::uint32_t>(number);
}

std::uint32_t mark_lowest_free(std::vector<bool>& in_use) {
  return mark(in_use, std::find(in_use.begin(), in_use.end(), false) - in_use.begin());
}

}  // namespace

Slots::Slots(const std::filesystem::path& file, const keeper::Welcome& keeper)
    : file_(open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) {
  std::set<keeper::ProcessId> held;
  for (const keeper::Key& key : keeper.held()) held.insert(keeper::ProcessId::of(key));
  const std::string bytes = try_read_file(file).value_or("");
  for (std::size_t index = 0; index < bytes.size() / sizeof(SlotRow); ++index) {
    SlotRow row;
    std::memcpy(&row, &bytes[index * sizeof row], sizeof row);
    if (row.slot <= kHighestSlot && held.erase({row.task, row.attempt}) > 0) {
      InUse& slots = slots_by_pool_[{row.pool.data(), strnlen(row.pool.data(), row.pool.size())}];
      taken_[{row.task, row.attempt}] = {&slots, mark(slots, row.slot), mark(rows_, index)};
    } else if (row.task != 0) {
      // Its command may never have reached the keeper, and so be about to get another number.
      write_row(file_, index, {});
    }
  }
}

std::uint32_t Slots::take(const std::string& pool, keeper::ProcessId command) {
  InUse& slots = slots_by_pool_[pool];
  const Taken& taken = taken_[command] = {&slots, mark_lowest_free(slots), mark_lowest_free(rows_)};
  SlotRow row{command.task, static_cast<std::uint32_t>(command.attempt), taken.slot};
  pool.copy(row.pool.data(), row.pool.size());
  write_row(file_, taken.row, row);
  return taken.slot;
}

void Slots::give_back(keeper::ProcessId command) {
  const auto entry = taken_.extract(command);
  if (!entry) return;
  const Taken& taken = entry.mapped();
  (*taken.pool_slots)[taken.slot] = false;
  rows_[taken.row] = false;
}

}  // namespace poold::node
