#include "service/matcher.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <cstring>

namespace poold::service {
namespace {

constexpr std::uint64_t kOutputSearched = 1 << 20;
// To find and open a segment takes about as long as to search this much.
constexpr std::size_t kCostOfSegment = 64 << 10;

std::string in_lower_case(std::string_view text) {
  return absl::AsciiStrToLower({text.data(), text.size()});
}

}  // namespace

bool Matcher::may_match(const model::TaskFacts& task) {
  return conditions_.matches(task) && caller_.may_see(task.spec->pool());
}

bool Matcher::matches(const Snapshot& task) {
  const model::Spec& spec = task.spec();
  if (!may_match(facts_of(task))) return false;
  if (!searches()) return true;
  const Duration submitted(task.submit_time());
  if (extent_.task_count() == 0 || submitted < std::chrono::seconds(extent_.back_to().seconds())) {
    set_time(extent_.mutable_back_to(), submitted);
  }
  extent_.set_task_count(extent_.task_count() + 1);
  if (is_in_public_parts(task)) return true;
  if (caller_.controls(spec.owner().id, spec.pool())) {
    return is_in(spec.data()) || is_in(task.progress().result) || is_in_output(task);
  }
  extent_.set_others_task_count(extent_.others_task_count() + 1);
  return false;
}

bool Matcher::is_in(std::string_view text) const {
  if (text.size() < filter_.search().size()) return false;
  const std::string haystack = in_lower_case(text);
  const std::string needle = in_lower_case(filter_.search());
  // Unlike find(), it takes linear time whatever the text.
  return memmem(haystack.data(), haystack.size(), needle.data(), needle.size()) != nullptr;
}

bool Matcher::is_in_public_parts(const Snapshot& task) const {
  v1::TaskSpec spec;
  task.spec().unpack(spec, /*with_data=*/false);
  const auto is_in_label = [this](const auto& label) {
    return is_in(store::label_text(label.first, label.second));
  };
  return is_in(spec.name()) || is_in(spec.call().handler()) || is_in(command_line_of(spec)) ||
         is_in(facts_of(task).reason) ||
         std::any_of(spec.labels().begin(), spec.labels().end(), is_in_label);
}

// What a running attempt prints is with its node, so this takes the one before.
bool Matcher::is_in_output(const Snapshot& task) {
  const std::size_t attempts = task.progress().attempts.size();
  const std::size_t latest_ended = attempts - (task.state() == v1::TASK_STATE_RUNNING ? 1 : 0);
  std::string text;
  if (latest_ended > 0) {
    const output::Log log = find_log_(task, latest_ended);
    for (std::uint64_t offset = log.size - std::min(log.size, kOutputSearched);
         offset < log.size;) {
      const output::Excerpt excerpt = output::read(log, offset);
      for (const output::Chunk& chunk : excerpt.chunks) text += chunk.data;
      offset = excerpt.next_offset;
      if (log.small_log.empty()) cost_ += kCostOfSegment;
    }
    cost_ += text.size();
  }
  if (is_in(text)) return true;
  std::uint64_t printed = 0;
  for (const model::Attempt& attempt : task.progress().attempts) {
    printed += attempt.outcome.output_size;
  }
  if (text.size() < printed || latest_ended < attempts) {
    extent_.set_partial_output_count(extent_.partial_output_count() + 1);
  }
  return false;
}

std::string command_line_of(const v1::TaskSpec& spec) {
  if (spec.has_call()) return absl::StrJoin(spec.call().worker().argv(), " ");
  return spec.command().shell() + absl::StrJoin(spec.command().argv(), " ");
}

}  // namespace poold::service
