#include "poolctl/format.h"

#include <absl/strings/str_replace.h>
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <map>

#include "api/resources.h"
#include "api/values.h"
#include "common/text.h"

namespace poold::ctl {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; }

std::size_t length_of(const std::string& text) {
  return std::count_if(text.begin(), text.end(), &starts_character);
}

}  // namespace

void Table::add(const std::vector<std::string>& row) {
  std::vector<std::string>& cells = rows_.emplace_back();
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (i != hidden_column_) cells.push_back(printable(row[i]));
  }
  widths_.resize(std::max(widths_.size(), cells.size()));
  for (std::size_t i = 0; i < cells.size(); ++i)
    widths_[i] = std::max(widths_[i], length_of(cells[i]));
}

std::vector<std::string> Table::lines() const {
  std::vector<std::string> lines;
  for (const std::vector<std::string>& row : rows_) {
    std::string& line = lines.emplace_back();
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += row[i];
      if (i + 1 < row.size()) line.append(widths_[i] - length_of(row[i]) + 2, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

void Table::flush() {
  for (const std::string& line : lines()) fmt::print("{}\n", line);
  rows_.clear();
}

std::string shortened(const std::string& text, std::size_t most) {
  constexpr std::string_view kEllipsis = "...";
  if (length_of(text) <= most) return text;
  std::size_t end = 0;
  for (std::size_t kept = 0; !starts_character(text[end]) || kept++ + kEllipsis.size() < most;)
    ++end;
  return text.substr(0, end).append(kEllipsis);
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c >= 0x80 ||
           std::string_view("%+,-./:=@_").find(static_cast<char>(c)) != std::string::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain)) return word;
  return "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

std::string describe_work(const v1::TaskSpec& spec) {
  const bool has_worker = spec.call().has_worker();
  if (spec.has_call() && !has_worker) return "call " + spec.call().handler();
  std::string line = has_worker ? "call worker" : spec.command().shell();
  for (const std::string& word : has_worker ? spec.call().worker().argv() : spec.command().argv())
    line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

std::string describe_named_work(const v1::TaskSpec& spec) {
  return spec.name().empty() ? describe_work(spec)
                             : fmt::format("[{}] {}", spec.name(), describe_work(spec));
}

std::string describe_end(v1::TaskState state, const std::string& reason) {
  const std::string words = absl::StrReplaceAll(word_for(state), {{"_", " "}});
  return reason.starts_with(words) ? reason : words + ": " + reason;
}

std::string describe_progress(const v1::Task& task) {
  if (!task.has_progress()) return {};
  const v1::CallProgress& progress = task.progress();
  std::string text = std::to_string(progress.done());
  if (progress.total() > 0) {
    const double percent =
        100 * static_cast<double>(progress.done()) / static_cast<double>(progress.total());
    text += fmt::format("/{} ({}%)", progress.total(), static_cast<int>(std::min(percent, 100.0)));
  }
  return progress.message().empty() ? text : text + " " + progress.message();
}

std::string describe_run_time(const v1::Task& task) {
  if (task.attempts().empty()) return {};
  const v1::Attempt& attempt = *task.attempts().rbegin();
  if (is_final(attempt.state())) return describe_duration(attempt.run_time());
  return format_duration(Duration(wall_clock_now() - attempt.start_time().nanos()) -
                         std::chrono::seconds(attempt.start_time().seconds()));
}

std::string describe_time(const google::protobuf::Timestamp& time) {
  return fmt::format("{:%Y-%m-%d %H:%M:%S}",
                     fmt::localtime(static_cast<std::time_t>(time.seconds())));
}

std::string describe_duration(const google::protobuf::Duration& duration) {
  return format_duration(to_duration(duration));
}

std::string describe_state(const v1::Pool& pool) {
  return pool.paused() ? "paused" : word_for(pool.state());
}

std::string describe_capacity(const v1::PoolConfig& config) {
  return config.unbounded_queue() ? "unbounded" : std::to_string(config.queue());
}

std::string describe_labels(const google::protobuf::Map<std::string, std::string>& labels) {
  std::vector<std::string> texts;
  for (const auto& [key, value] : std::map(labels.begin(), labels.end()))
    texts.push_back(fmt::format("{}={}", key, value));
  return fmt::format("{}", fmt::join(texts, " "));
}

std::string describe_amounts(const google::protobuf::Map<std::string, double>& amounts) {
  google::protobuf::Map<std::string, std::string> texts;
  for (const auto& [name, amount] : amounts) texts[name] = format_amount(name, amount);
  return describe_labels(texts);
}

void print_pools(const google::protobuf::RepeatedPtrField<v1::Pool>& pools) {
  using std::to_string;
  Table table;
  table.add({"POOL", "STATE", "CORE", "MAX", "SIZE", "ACTIVE", "QUEUED", "WAITING", "COMPLETED",
             "REJECTED", "POLICY"});
  for (const v1::Pool& pool : pools) {
    const v1::PoolStats& stats = pool.stats();
    table.add({pool.name(), describe_state(pool), to_string(pool.config().core()),
               to_string(pool.config().max()), to_string(stats.pool_size()),
               to_string(stats.active_count()),
               fmt::format("{}/{}", stats.queued_count(), describe_capacity(pool.config())),
               to_string(stats.waiting_count()), to_string(stats.completed_task_count()),
               to_string(stats.rejected_count()), word_for(pool.config().policy())});
  }
  table.flush();
}

std::string count_of(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace poold::ctl
