#include "config/schedule_tables.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "api/values.h"
#include "config/common_keys.h"
#include "config/resource_tables.h"
#include "config/schedule_rules.h"

namespace poold::config {
namespace {

using Text = const std::string&;

ValueReader with_text(std::function<void(Text)> take) {
  return [take = std::move(take)](const toml::node& node) { take(text_of(node)); };
}

std::int32_t priority_of(Text text) {
  if (std::int32_t priority = 0; absl::SimpleAtoi(text, &priority)) return priority;
  throw std::invalid_argument("expected a whole number of 32 bits");
}

ValueReader into_labels(TomlReader& reader,
                        google::protobuf::Map<std::string, std::string>& labels) {
  return [&](const toml::node& table) {
    reader.read_entries(table, [&](Text key, const toml::node& value) {
      if (key.empty() || key.find('=') != std::string::npos) {
        throw std::invalid_argument("a label's key must not be empty or contain '='");
      }
      labels[key] = text_of(value);
    });
  };
}

// Named as poolctl's options are.
Keys task_keys(TomlReader& reader, v1::TaskSpec& task) {
  const auto needs = [&](const toml::node& table) {
    for (const auto& [resource, amount] : read_needs(reader, table)) {
      (*task.mutable_resources())[resource] = to_number(amount);
    }
  };
  return {
      {"pool", into(*task.mutable_pool(), &pool_name)},
      {"labels", into_labels(reader, *task.mutable_labels())},
      {"require", into_labels(reader, *task.mutable_require())},
      {"resources", needs},
      {"key", with_text([&](Text text) { task.set_key(text); })},
      {"priority", with_text([&](Text text) { task.set_priority(priority_of(text)); })},
      {"retries", with_text([&](Text text) { task.set_retries(retries_of(text)); })},
      {"retry_backoff",
       with_text([&](Text text) { set_time(task.mutable_retry_backoff(), parse_duration(text)); })},
      {"timeout",
       with_text([&](Text text) { set_time(task.mutable_timeout(), parse_duration(text)); })},
  };
}

Keys work_keys(TomlReader& reader, v1::Command& command, v1::Call& call) {
  const auto run = [&](const toml::node& node) {
    for (Text word : argv_of(node)) command.add_argv(word);
  };
  const auto cwd = [&](const toml::node& node) {
    std::filesystem::path folder;
    reader.into_path(folder)(node);
    command.set_cwd(folder);
  };
  return {{"run", run},
          {"shell", with_text([&](Text text) { command.set_shell(text); })},
          {"bash", with_text([&](Text text) { command.set_bash(parse_bool(text)); })},
          {"cwd", cwd},
          {"env", into_variables(reader, *command.mutable_env())},
          {"handler", with_text([&](Text text) { call.set_handler(text); })},
          {"payload", with_text([&](Text text) { call.set_payload(text); })}};
}

void set_work(v1::TaskSpec& task, v1::Command command, v1::Call call) {
  const bool is_call = !call.handler().empty();
  if (std::ranges::count(std::array{is_call, !command.argv().empty(), !command.shell().empty()},
                         true) != 1) {
    throw std::invalid_argument("give one of run, shell and handler");
  }
  if (command.bash() && command.shell().empty()) throw std::invalid_argument("bash needs shell");
  if (is_call) {
    if (command.ByteSizeLong() > 0) throw std::invalid_argument("a handler takes no cwd or env");
    *task.mutable_call() = std::move(call);
  } else {
    if (!call.payload().empty()) throw std::invalid_argument("a payload needs a handler");
    *task.mutable_command() = std::move(command);
  }
}

ScheduleSettings read_schedule(TomlReader& reader, Text name, const toml::node& table) {
  v1::ScheduleSpec spec;
  v1::Command command;
  v1::Call call;
  Keys keys{
      {"cron", with_text([&](Text text) { spec.set_cron(text); })},
      {"tz", with_text([&](Text text) { spec.set_time_zone(text); })},
      {"overlap", with_text([&](Text word) { spec.set_overlap(parse_word<v1::Overlap>(word)); })},
      {"missed", with_text([&](Text word) { spec.set_missed(parse_word<v1::Missed>(word)); })},
      {"wait_for_room", with_text([&](Text text) { spec.set_wait_for_room(parse_bool(text)); })}};
  keys.merge(task_keys(reader, *spec.mutable_task()));
  keys.merge(work_keys(reader, command, call));
  reader.read_keys(table, keys);
  if (spec.cron().empty()) throw std::invalid_argument(R"(needs cron, like "30 2 * * *")");
  set_work(*spec.mutable_task(), std::move(command), std::move(call));
  complete_schedule(name, spec);
  return {spec, cron::Timetable(spec.cron(), spec.time_zone())};
}

}  // namespace

ValueReader into_schedules(TomlReader& reader, Settings& settings) {
  return named_tables(reader, [&](Text name, const toml::node& table) {
    if (settings.schedules.size() == kMostSchedules) {
      throw std::invalid_argument(fmt::format("there can be at most {} schedules", kMostSchedules));
    }
    settings.schedules.emplace(name, read_schedule(reader, name, table));
    // Its handler may come later in the file.
    reader.check_later(table, [&settings, name] {
      complete_pool(settings, *settings.schedules.at(name).spec.mutable_task());
    });
  });
}

}  // namespace poold::config
