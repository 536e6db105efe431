#include "service/task_index.h"

#include <absl/hash/hash.h>
#include <absl/strings/str_split.h>

#include "model/filter.h"

namespace poold::service {
namespace {

// Commits wait for the lock, so one look goes no further than this.
constexpr int kBlocksPerSkip = 256;
// Beyond this, as when each task has labels of its own, the database's index of labels is used.
constexpr std::size_t kMostLabelsPerBlock = 32;
constexpr std::uint64_t kSketchBits = 56;
// It marks the ends of a name, which cannot contain it.
constexpr char kNameEdge = '\0';

std::string between_edges(std::string_view text) {
  return std::string(2, kNameEdge).append(text).append(2, kNameEdge);
}

std::uint64_t trigrams_of(std::string_view text) {
  constexpr std::uint64_t kMixer = 0x9e3779b97f4a7c15;
  std::uint64_t bits = 0;
  std::uint64_t trigram = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    trigram = (trigram << 8 | static_cast<unsigned char>(text[i])) & 0xffffff;
    if (i >= 2) bits |= std::uint64_t{1} << ((trigram * kMixer) >> 32) % kSketchBits;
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

std::uint64_t bits_of_dependency(model::TaskId id) {
  constexpr int kBitsPerId = 4;
  std::uint64_t bits = 0;
  std::uint64_t hash = absl::HashOf(id);
  for (int i = 0; i < kBitsPerId; ++i, hash /= kSketchBits)
    bits |= std::uint64_t{1} << hash % kSketchBits;
  return bits;
}

std::vector<TermHash> shared_terms_of(const model::Spec::Shared& shared) {
  std::vector<TermHash> terms{term_for(Field::kPool, shared.pool),
                              term_for(Field::kOwner, shared.owner.name),
                              term_for(Field::kHandler, shared.handler.value_or(""))};
  if (!shared.has_labels) return terms;
  v1::TaskSpec spec;
  spec.ParseFromString(shared.surroundings);
  for (const auto& [key, value] : spec.labels()) terms.push_back(term_for_label(key, value));
  return terms;
}

template <std::size_t kSize>
void for_each_member(const std::bitset<kSize>& members, auto visit) {
  for (std::size_t i = members._Find_first(); i < kSize; i = members._Find_next(i)) visit(i);
}

}  // namespace

TaskIndex::Query::Query(const v1::TaskFilter& filter, const model::Caller& caller)
    : rules_out_untried(!filter.reason().empty() || !filter.node().empty()),
      since(model::since_of(filter)),
      until(model::until_of(filter)) {
  if (filter.has_owner()) terms.push_back(term_for(Field::kOwner, filter.owner()));
  if (!filter.handler().empty()) terms.push_back(term_for(Field::kHandler, filter.handler()));
  if (filter.has_reason()) terms.push_back(term_for(Field::kReason, filter.reason()));
  if (filter.has_node()) terms.push_back(term_for(Field::kNode, filter.node()));
  for (const auto& [key, value] : filter.labels()) terms.push_back(term_for_label(key, value));
  for (int state = v1::TASK_STATE_WAITING; state <= v1::TaskState_MAX; ++state) {
    if (std::ranges::count(filter.states(), state) == 0) continue;
    states.push_back(term_for(static_cast<v1::TaskState>(state)));
  }
  if (!filter.pool().empty()) {
    pools.push_back(term_for(Field::kPool, filter.pool()));
  } else if (!caller.may_see("")) {
    // No pool has the empty name. It keeps the list of a caller without pools from meaning all.
    pools.push_back(term_for(Field::kPool, ""));
    for (const std::string& pool : caller.token.pools())
      pools.push_back(term_for(Field::kPool, pool));
  }
  if (!filter.name().empty()) name = trigrams_of_pattern(filter.name());
  if (filter.max_id() != 0) highest = std::min(highest, filter.max_id());
  if (filter.depends_on() != 0) {
    dependency = bits_of_dependency(filter.depends_on());
    lowest = filter.depends_on();  // Dependents come later.
  }
}

const TaskIndex::Members* TaskIndex::Block::members_with(TermHash term) const {
  const auto found = std::ranges::find(terms, term, &std::pair<TermHash, Members>::first);
  return found != terms.end() ? &found->second : nullptr;
}

void TaskIndex::Block::add_term(std::size_t member, TermHash term) {
  const auto found = std::ranges::find(terms, term, &std::pair<TermHash, Members>::first);
  if (found != terms.end()) {
    found->second[member] = true;
  } else if (field_of(term) != Field::kLabel || ++labels <= kMostLabelsPerBlock) {
    terms.emplace_back(term, Members().set(member));
  }
}

void TaskIndex::Block::clear_terms(std::size_t member) {
  for (auto& [term, members] : terms) members[member] = false;
}

void TaskIndex::Block::add_end(std::size_t member, const model::TaskFacts& task) {
  for (const Field field : {Field::kState, Field::kReason, Field::kNode}) {
    add_term(member, term_of(task, field));
  }
  end_times.insert(end_times.begin() + place_of(member), task.time);
  ended[member] = true;
}

void TaskIndex::Block::remove_end(std::size_t member) {
  if (!ended[member]) return;
  end_times.erase(end_times.begin() + place_of(member));
  ended[member] = false;
}

// The load may come with a task as it was before a commit that has been added. So whatever can
// change is only added to, until the task's end settles it.
void TaskIndex::add(std::span<const Entry> tasks) {
  const MutexLock lock(mutex_);
  auto found = blocks_.end();
  for (const auto& [task, is_untried] : tasks) {
    if (!removed_during_load_.empty() && removed_during_load_.contains(task.id)) continue;
    const std::size_t member = task.id % kBlockSize;
    if (found == blocks_.end() || found->first != task.id - member) {
      found = blocks_.try_emplace(task.id - member).first;
    }
    Block& block = found->second;
    if (block.ended[member]) continue;
    block.earliest = std::min(block.earliest, task.time);
    block.latest = std::max(block.latest, task.time);
    if (const std::string_view name = task.spec->name(); !name.empty()) {
      add_to_sketch(block.names, member, trigrams_of(between_edges(name)));
    }
    block.untried[member] = is_untried && (block.untried[member] || !block.present[member]);
    if (is_final(task.state)) {
      block.clear_terms(member);
      block.add_end(member, task);
    }
    add_spec(block, member, *task.spec);
  }
}

void TaskIndex::add_spec(Block& block, std::size_t member, const model::Spec& spec) {
  if (spec.shared() != latest_spec_) {
    latest_spec_ = spec.shared();
    latest_terms_ = shared_terms_of(*latest_spec_);
  }
  for (const TermHash term : latest_terms_) block.add_term(member, term);
  if (block.present[member]) return;  // No edit changes the rest.
  block.present[member] = true;
  std::uint64_t bits = 0;
  for (const model::TaskId id : spec.dependencies()) bits |= bits_of_dependency(id);
  if (bits != 0) add_to_sketch(block.dependencies, member, bits);
}

void TaskIndex::add_to_sketch(std::vector<Sketch>& sketches, std::size_t member,
                              std::uint64_t bits) {
  auto found = std::ranges::partition_point(
      sketches, [member](const Sketch& other) { return other.member < member; });
  if (found == sketches.end() || found->member != member) {
    found = sketches.insert(found, {static_cast<std::uint8_t>(member), 0});
  }
  found->bits |= bits;
}

std::vector<TermHash> TaskIndex::remove(std::span<const store::Expired> tasks) {
  const MutexLock lock(mutex_);
  std::vector<TermHash> pools;
  pools.reserve(tasks.size());
  for (const store::Expired& task : tasks) {
    TermHash& pool = pools.emplace_back();
    if (task.id < loaded_from_) removed_during_load_.insert(task.id);
    const std::size_t member = task.id % kBlockSize;
    const auto found = blocks_.find(task.id - member);
    if (found == blocks_.end()) continue;
    Block& block = found->second;
    for (const auto& [term, members] : block.terms) {
      if (field_of(term) == Field::kPool && members[member]) pool = term;
    }
    block.remove_end(member);
    if (block.present.reset(member).none()) blocks_.erase(found);
  }
  return pools;
}

void TaskIndex::doubt(std::span<const store::Expired> tasks) {
  const MutexLock lock(mutex_);
  for (const store::Expired& task : tasks) {
    const std::size_t member = task.id % kBlockSize;
    const auto found = blocks_.find(task.id - member);
    if (found != blocks_.end()) found->second.remove_end(member);
  }
}

void TaskIndex::loaded_down_to(model::TaskId id) {
  const MutexLock lock(mutex_);
  loaded_from_ = id;
  removed_during_load_.clear();
}

model::TaskId TaskIndex::loaded_from() const {
  const MutexLock lock(mutex_);
  return loaded_from_;
}

store::Skip TaskIndex::skip_for(Query query, bool falling) const {
  return [this, query = std::move(query), falling](model::TaskId from) -> model::TaskId {
    from = falling ? std::min(from, query.highest) : std::max(from, query.lowest);
    const model::TaskId id = skip(query, from, falling);
    return id >= query.lowest && id <= query.highest ? id : 0;
  };
}

TaskIndex::Members TaskIndex::sketched_with(const std::vector<Sketch>& sketches,
                                            std::uint64_t bits) {
  Members members;
  for (const Sketch& sketch : sketches) {
    if ((sketch.bits & bits) == bits) members[sketch.member] = true;
  }
  return members;
}

TaskIndex::Matches TaskIndex::matches_in(const Block& block, const Query& query) {
  if (block.latest < query.since || block.earliest >= query.until) return {};
  const auto with_any = [&](std::span<const TermHash> terms) {
    Members members;
    for (const TermHash term : terms) {
      if (const Members* found = block.members_with(term)) members |= *found;
    }
    return members;
  };
  const Members unfinished = ~block.ended;
  Members members = query.rules_out_untried ? block.present & ~block.untried : block.present;
  bool is_exact = !query.name && !query.dependency;
  if (!query.pools.empty()) members &= with_any(query.pools);
  if (!query.states.empty()) members &= with_any(query.states) | unfinished;
  for (const TermHash& term : query.terms) {
    const Field field = field_of(term);
    if (field == Field::kReason || field == Field::kNode) {
      members &= with_any({&term, 1}) | unfinished;
    } else if (field == Field::kLabel && block.labels > kMostLabelsPerBlock &&
               !block.members_with(term)) {
      is_exact = false;
    } else {
      members &= with_any({&term, 1});
    }
    if (members.none()) return {};
  }
  if (query.name) members &= sketched_with(block.names, *query.name);
  if (query.dependency) members &= sketched_with(block.dependencies, *query.dependency);
  return {members, is_exact ? members & block.ended : Members()};
}

// Zero if there is none.
template <class Iterator>
model::TaskId TaskIndex::first_match(Iterator block, Iterator end, const Query& query,
                                     model::TaskId from, bool falling) {
  for (int left = kBlocksPerSkip; block != end; ++block) {
    const Members members =
        --left > 0 ? matches_in(block->second, query).possible : Members().set();
    if (members.none()) continue;
    const model::TaskId first = block->first;
    const model::TaskId start = std::clamp(from, first, first + kBlockSize - 1);
    for (model::TaskId id = start; id - first < kBlockSize; falling ? --id : ++id) {
      if (members[id - first]) return id;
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

model::TaskId TaskIndex::highest_up_to(model::TaskId id) const {
  const MutexLock lock(mutex_);
  const auto next = blocks_.upper_bound(id);
  const model::TaskId known = next != blocks_.begin() ? std::prev(next)->first + kBlockSize - 1 : 0;
  return std::min(id, loaded_from_ == 0 ? known : std::max(known, loaded_from_ - 1));
}

void TaskIndex::count_in(const Block& block, model::TaskId first, const Members& members,
                         const Query& query, Buckets& buckets) {
  std::array<Buckets::Signature, kBlockSize> signatures{};
  for (const auto& entry : block.terms) {
    if (!buckets.groups_by(field_of(entry.first))) continue;
    for_each_member(entry.second & members,
                    [&](std::size_t member) { signatures[member] += entry.first; });
  }
  auto times = block.end_times.begin();
  for_each_member(block.ended, [&](std::size_t member) {
    const model::WallTime time = *times++;
    if (!members[member] || time < query.since || time >= query.until) return;
    buckets.add(signatures[member], first + member, time);
  });
}

std::vector<model::TaskId> TaskIndex::count(const Query& query, model::TaskId lowest,
                                            model::TaskId highest,
                                            std::span<const model::TaskId> leave_out,
                                            Buckets& buckets) const {
  const MutexLock lock(mutex_);
  std::vector<model::TaskId> uncertain;
  auto left_out = leave_out.begin();
  for (auto next = std::reverse_iterator(blocks_.upper_bound(highest));
       next != blocks_.rend() && next->first + kBlockSize > lowest; ++next) {
    const model::TaskId first = next->first;
    Members wanted = Members().set();
    if (lowest > first) wanted <<= lowest - first;
    if (highest - first < kBlockSize)
      wanted &= Members().set() >> (kBlockSize - 1 - (highest - first));
    for (; left_out != leave_out.end() && *left_out >= first; ++left_out) {
      if (*left_out - first < kBlockSize) wanted[*left_out - first] = false;
    }
    const auto [possible, certain] = matches_in(next->second, query);
    if ((certain & wanted).any()) count_in(next->second, first, certain & wanted, query, buckets);
    const std::size_t before = uncertain.size();
    for_each_member(possible & ~certain & wanted,
                    [&](std::size_t member) { uncertain.push_back(first + member); });
    std::reverse(uncertain.begin() + before, uncertain.end());
  }
  return uncertain;
}

}  // namespace poold::service
