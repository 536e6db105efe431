#include "service/task_index.h"

#include <absl/strings/str_split.h>

#include "model/filter.h"

namespace poold::service {
namespace {

// Commits wait for the lock, so one look goes no further than this.
constexpr int kBlocksPerSkip = 256;
// It marks the ends of a name, which cannot contain it.
constexpr char kNameEdge = '\0';

std::size_t owner_term(std::string_view name) { return std::hash<std::string_view>()(name); }
std::size_t handler_term(std::string_view name) { return ~std::hash<std::string_view>()(name); }

std::string between_edges(std::string_view text) {
  return std::string(2, kNameEdge).append(text).append(2, kNameEdge);
}

std::uint64_t trigrams_of(std::string_view text) {
  constexpr std::uint64_t kBits = 56;
  constexpr std::uint64_t kMixer = 0x9e3779b97f4a7c15;
  std::uint64_t bits = 0;
  std::uint64_t trigram = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    trigram = (trigram << 8 | static_cast<unsigned char>(text[i])) & 0xffffff;
    if (i >= 2) bits |= std::uint64_t{1} << ((trigram * kMixer) >> 32) % kBits;
  }
  return bits;
}

// What follows a bracket is left out, since only fnmatch() knows where that closes.
std::uint64_t trigrams_of_pattern(std::string_view pattern) {
  std::string text = between_edges(pattern);
  text.resize(std::min(text.size(), text.find('[')));
  std::uint64_t bits = 0;
  for (const absl::string_view literal : absl::StrSplit(text, absl::ByAnyChar("*?\\"))) {
    bits |= trigrams_of({literal.data(), literal.size()});
  }
  return bits;
}

}  // namespace

void TaskIndex::add(std::span<const Entry> tasks) {
  const MutexLock lock(mutex_);
  auto found = blocks_.end();
  for (const auto& [id, spec, time] : tasks) {
    const std::size_t member = id % kBlockSize;
    if (found == blocks_.end() || found->first != id - member) {
      found = blocks_.try_emplace(id - member).first;
    }
    Block& block = found->second;
    block.earliest = std::min(block.earliest, time);
    block.latest = std::max(block.latest, time);
    if (!spec->name().empty()) add_name(block, member, spec->name());
    if (block.present[member]) continue;  // No edit changes the rest.
    block.present[member] = true;
    add_term(block, member, owner_term(spec->owner().name));
    if (spec->is_call()) add_term(block, member, handler_term(spec->handler()));
  }
}

void TaskIndex::add_term(Block& block, std::size_t member, Term term) {
  auto* found = std::ranges::find(block.terms, term, &std::pair<Term, Members>::first);
  if (found == block.terms.end()) found = &block.terms.emplace_back(term, Members());
  found->second[member] = true;
}

// An earlier name keeps its bits, as the load may come with it after a commit has brought the next.
void TaskIndex::add_name(Block& block, std::size_t member, std::string_view name) {
  auto found = std::ranges::partition_point(
      block.names, [member](const Name& other) { return other.member < member; });
  if (found == block.names.end() || found->member != member) {
    found = block.names.insert(found, {static_cast<std::uint8_t>(member), 0});
  }
  found->trigrams |= trigrams_of(between_edges(name));
}

void TaskIndex::remove(std::span<const store::Expired> tasks) {
  const MutexLock lock(mutex_);
  for (const store::Expired& task : tasks) {
    const std::size_t member = task.id % kBlockSize;
    const auto found = blocks_.find(task.id - member);
    if (found != blocks_.end() && found->second.present.reset(member).none()) blocks_.erase(found);
  }
}

void TaskIndex::loaded_down_to(model::TaskId id) {
  const MutexLock lock(mutex_);
  loaded_from_ = id;
}

store::Skip TaskIndex::skip_for(const v1::TaskFilter& filter, bool falling) const {
  Query query{.since = model::since_of(filter), .until = model::until_of(filter)};
  if (filter.has_owner()) query.terms.push_back(owner_term(filter.owner()));
  if (!filter.handler().empty()) query.terms.push_back(handler_term(filter.handler()));
  if (!filter.name().empty()) query.trigrams = trigrams_of_pattern(filter.name());
  if (query.terms.empty() && !query.trigrams && !filter.has_since() && !filter.has_until()) {
    return {};
  }
  return [this, query, falling](model::TaskId from) { return skip(query, from, falling); };
}

TaskIndex::Members TaskIndex::matches_in(const Block& block, const Query& query) {
  if (block.latest < query.since || block.earliest >= query.until) return {};
  Members members = block.present;
  for (const Term term : query.terms) {
    const auto* found = std::ranges::find(block.terms, term, &std::pair<Term, Members>::first);
    if (found == block.terms.end()) return {};
    members &= found->second;
  }
  if (!query.trigrams) return members;
  Members named;
  for (const Name& name : block.names) {
    if ((name.trigrams & *query.trigrams) == *query.trigrams) named[name.member] = true;
  }
  return members & named;
}

// Zero if there is none.
template <class Iterator>
model::TaskId TaskIndex::first_match(Iterator block, Iterator end, const Query& query,
                                     model::TaskId from, bool falling) {
  for (int left = kBlocksPerSkip; block != end; ++block) {
    const Members members = --left > 0 ? matches_in(block->second, query) : Members().set();
    if (members.none()) continue;
    for (std::size_t i = 0; i < kBlockSize; ++i) {
      const std::size_t member = falling ? kBlockSize - 1 - i : i;
      const model::TaskId id = block->first + member;
      if (members[member] && (falling ? id <= from : id >= from)) return id;
    }
  }
  return 0;
}

model::TaskId TaskIndex::skip(const Query& query, model::TaskId from, bool falling) const {
  const MutexLock lock(mutex_);
  if (from < loaded_from_) return from;
  if (!falling) {
    return first_match(blocks_.lower_bound(from - from % kBlockSize), blocks_.end(), query, from,
                       falling);
  }
  const model::TaskId match = first_match(std::reverse_iterator(blocks_.upper_bound(from)),
                                          blocks_.rend(), query, from, falling);
  return loaded_from_ == 0 ? match : std::max(match, loaded_from_ - 1);
}

}  // namespace poold::service
