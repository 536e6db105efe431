#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_set.h>

#include <bitset>
#include <span>
#include <vector>

#include "common/mutex.h"
#include "model/caller.h"
#include "service/buckets.h"
#include "store/rows.h"

namespace poold::service {

// Finds and counts stored tasks without reading them. An index in the database would slow every
// commit, so this one is in memory, and is loaded in the background at each start. Thread-safe.
//
// For each block of 256 ids, it knows which tasks have each term. It may offer a task that does not
// match, but never passes over one that does.
class TaskIndex {
 public:
  struct Entry {
    model::TaskFacts task;    // Its reason and node count only once it has ended.
    bool is_untried = false;  // It has neither a reason nor a node.
  };

  // A valid filter as the index sees it, which is without the search.
  struct Query {
    Query(const v1::TaskFilter& filter, const model::Caller& caller);

    std::vector<TermHash> terms;  // A task has them all.
    // A task has one of the pools and one of the states. An empty list allows any.
    std::vector<TermHash> pools;
    std::vector<TermHash> states;
    bool rules_out_untried = false;
    std::optional<std::uint64_t> name;  // These two are bits of a Sketch.
    std::optional<std::uint64_t> dependency;
    model::WallTime since;
    model::WallTime until;
    model::TaskId lowest = 1;
    model::TaskId highest = INT64_MAX;
  };

  // For tasks as they are stored, changed or not.
  void add(std::span<const Entry> tasks);
  // Returns the term of each one's pool, or zero where that is not known.
  std::vector<TermHash> remove(std::span<const store::Expired> tasks);
  // For tasks that may or may not be in the store any more.
  void doubt(std::span<const store::Expired> tasks);
  // Every stored task from this id up has been added. Below it, any id may match.
  void loaded_down_to(model::TaskId id);
  model::TaskId loaded_from() const;

  // A function for store::Range::skip, which passes over the ids that cannot match.
  store::Skip skip_for(Query query, bool falling) const;

  // The highest id up to this one that may be stored, or zero.
  model::TaskId highest_up_to(model::TaskId id) const;
  // Adds the matching ended tasks in a loaded range to `buckets`, except those in `leave_out`.
  // Returns the ids that must be read to tell. Both lists are in descending order.
  std::vector<model::TaskId> count(const Query& query, model::TaskId lowest, model::TaskId highest,
                                   std::span<const model::TaskId> leave_out,
                                   Buckets& buckets) const;

 private:
  static constexpr std::size_t kBlockSize = 256;
  using Members = std::bitset<kBlockSize>;

  // A Bloom filter for one task: of its name's trigrams, or of the ids that it depends on.
  struct Sketch {
    std::uint64_t member : 8;
    std::uint64_t bits : 56;
  };
  struct Block {
    // Where a member's end time is, or would be.
    std::size_t place_of(std::size_t member) const {
      return (ended << (kBlockSize - member)).count();
    }
    const Members* members_with(TermHash term) const;
    void add_term(std::size_t member, TermHash term);
    void clear_terms(std::size_t member);
    void add_end(std::size_t member, const model::TaskFacts& task);
    void remove_end(std::size_t member);

    Members present;
    Members untried;
    Members ended;                           // The terms of these are complete and exact.
    std::vector<model::WallTime> end_times;  // Of the ended members, in order.
    model::WallTime earliest = INT64_MAX;
    model::WallTime latest = INT64_MIN;
    std::vector<std::pair<TermHash, Members>> terms;
    std::size_t labels = 0;  // Labels seen. Any member may have one that there was no room for.
    std::vector<Sketch> names;
    std::vector<Sketch> dependencies;
  };
  struct Matches {
    Members possible;
    Members certain;  // They have ended, and match if their time does.
  };

  static void add_to_sketch(std::vector<Sketch>& sketches, std::size_t member, std::uint64_t bits);
  static Members sketched_with(const std::vector<Sketch>& sketches, std::uint64_t bits);
  static Matches matches_in(const Block& block, const Query& query);
  static void count_in(const Block& block, model::TaskId first, const Members& members,
                       const Query& query, Buckets& buckets);
  template <class Iterator>
  static model::TaskId first_match(Iterator block, Iterator end, const Query& query,
                                   model::TaskId from, bool falling);
  void add_spec(Block& block, std::size_t member, const model::Spec& spec)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  model::TaskId skip(const Query& query, model::TaskId from, bool falling) const;

  mutable Mutex mutex_;
  absl::btree_map<model::TaskId, Block> blocks_ ABSL_GUARDED_BY(mutex_);  // By their first id.
  model::TaskId loaded_from_ ABSL_GUARDED_BY(mutex_) = UINT64_MAX;
  // Removed since the load's last report, and so perhaps after it had read them.
  absl::flat_hash_set<model::TaskId> removed_during_load_ ABSL_GUARDED_BY(mutex_);
  // Neighbouring tasks mostly share these terms, which are then worked out once.
  std::shared_ptr<const model::Spec::Shared> latest_spec_ ABSL_GUARDED_BY(mutex_);
  std::vector<TermHash> latest_terms_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace poold::service
