#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/inlined_vector.h>

#include <bitset>
#include <span>
#include <vector>

#include "common/mutex.h"
#include "model/progress.h"
#include "store/rows.h"

namespace poold::service {

// Finds stored tasks by owner, handler, name and time. An index in the database would slow every
// commit, so this one is in memory, and is loaded in the background at each start. Thread-safe.
//
// It knows a little of each block of 256 ids: half a byte a task, and eight more for one with a
// name. It may offer a task that does not match, but never passes over one that does.
class TaskIndex {
 public:
  struct Entry {
    model::TaskId id;
    const model::Spec* spec;
    model::WallTime time;  // Of its end, or else of its submission.
  };

  // For tasks as they are stored, changed or not.
  void add(std::span<const Entry> tasks);
  void remove(std::span<const store::Expired> tasks);
  // Every stored task from this id up has been added. Below it, any id may match.
  void loaded_down_to(model::TaskId id);

  // A store::Range::skip for a valid filter. Empty if the index knows nothing of its conditions.
  store::Skip skip_for(const v1::TaskFilter& filter, bool falling) const;

 private:
  static constexpr std::size_t kBlockSize = 256;
  using Members = std::bitset<kBlockSize>;
  using Term = std::size_t;  // A hash of an owner or a handler.

  // A Bloom filter of a name's trigrams, which every match of a pattern's literal parts must have.
  struct Name {
    std::uint64_t member : 8;
    std::uint64_t trigrams : 56;
  };
  struct Block {
    Members present;
    model::WallTime earliest = INT64_MAX;
    model::WallTime latest = INT64_MIN;
    absl::InlinedVector<std::pair<Term, Members>, 2> terms;
    std::vector<Name> names;
  };
  struct Query {
    std::vector<Term> terms;
    std::optional<std::uint64_t> trigrams;
    model::WallTime since;
    model::WallTime until;
  };

  static void add_term(Block& block, std::size_t member, Term term);
  static void add_name(Block& block, std::size_t member, std::string_view name);
  static Members matches_in(const Block& block, const Query& query);
  template <class Iterator>
  static model::TaskId first_match(Iterator block, Iterator end, const Query& query,
                                   model::TaskId from, bool falling);
  model::TaskId skip(const Query& query, model::TaskId from, bool falling) const;

  mutable Mutex mutex_;
  absl::btree_map<model::TaskId, Block> blocks_ ABSL_GUARDED_BY(mutex_);  // By their first id.
  model::TaskId loaded_from_ ABSL_GUARDED_BY(mutex_) = UINT64_MAX;
};

}  // namespace poold::service
