#include "model/spec_check.h"

#include <set>

#include "api/values.h"
#include "common/files.h"
#include "common/text.h"
#include "config/pool_rules.h"
#include "model/files.h"
#include "model/refusal.h"

namespace poold::model {
namespace {

constexpr std::size_t kLongestMark = 256;
// Linux's MAX_ARG_STRLEN with 4 KiB pages, less the terminating NUL.
constexpr std::size_t kLongestArgument = (128 << 10) - 1;

void require(bool holds, std::string_view complaint) {
  if (!holds) refuse(v1::ERROR_REASON_INVALID_REQUEST, "{}", complaint);
}

void require_no_nul(const std::string& text, std::string_view field) {
  if (text.find('\0') == std::string::npos) return;
  refuse(v1::ERROR_REASON_INVALID_REQUEST, "{} contains NUL", field);
}

void require_size(std::uint64_t size, std::uint64_t limit, std::string_view what,
                  std::string_view setting) {
  if (size <= limit) return;
  refuse(v1::ERROR_REASON_TOO_LARGE, "{} is {} bytes, above limits.{} ({})", what, size, setting,
         format_size(limit));
}

void require_passable(std::size_t size, std::string_view what) {
  if (size <= kLongestArgument) return;
  refuse(v1::ERROR_REASON_TOO_LARGE,
         "{} is {} bytes, and Linux passes a program at most {}; use the standard input or a file",
         what, size, kLongestArgument);
}

void check_mark(const std::string& text, std::string_view field) {
  if (text.size() > kLongestMark) {
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "{} is longer than {} bytes", field, kLongestMark);
  }
  require_no_nul(text, field);
}

void check_shape(const v1::TaskSpec& spec) {
  if (std::max(spec.resources().size(), spec.require().size()) > kMostNeeds) {
    refuse(v1::ERROR_REASON_TOO_LARGE, "a task can ask for at most {0} resources and {0} labels",
           kMostNeeds);
  }
  for (const auto& [label, value] : spec.require()) {
    check_mark(label, "a required label");
    check_mark(value, "a required label's value");
  }
  try {
    for (const auto& [name, value] : spec.resources()) checked_amount(name, value);
  } catch (const std::invalid_argument& error) {
    require(false, error.what());
  }
}

std::string checked_path(std::string_view verb, const std::string& path) try {
  return inner_path(path);
} catch (const std::invalid_argument& error) {
  // A message is cut short, and the cause must not be what goes.
  constexpr std::size_t kLongestQuoted = 200;
  refuse(v1::ERROR_REASON_INVALID_REQUEST, "cannot {} '{}{}': {}", verb,
         as_message(path.substr(0, kLongestQuoted)), path.size() > kLongestQuoted ? "..." : "",
         error.what());
}

void check_files(const v1::Command& command) {
  require(command.cwd().empty(),
          "put and get use a scratch folder, so they cannot go with a working directory");
  if (static_cast<std::size_t>(std::max(command.put_size(), command.get_size())) > kMostFiles) {
    refuse(v1::ERROR_REASON_TOO_LARGE, "a command can put at most {0} files, and get {0}",
           kMostFiles);
  }
  for (const std::string& path : command.get()) checked_path("get", path);
  // With a slash at its end, a path sorts right before those below it.
  std::multiset<std::string> paths;
  for (const v1::File& file : command.put()) paths.insert(checked_path("put", file.path()) + '/');
  require(!paths.contains("./"), "a file to put needs a name");
  const auto clash = std::ranges::adjacent_find(
      paths, [](const std::string& a, const std::string& b) { return b.starts_with(a); });
  if (clash == paths.end()) return;
  refuse(v1::ERROR_REASON_INVALID_REQUEST, "cannot put '{}' twice, or as a file and as a folder",
         clash->substr(0, clash->size() - 1));
}

// The argv, cwd and env of a v1::Command or a v1::Worker.
void check_process(const auto& process) {
  require(process.argv().empty() || !process.argv(0).empty(), "the program's name is empty");
  for (const std::string& word : process.argv()) {
    require_no_nul(word, "an argument");
    require_passable(word.size(), "an argument");
  }
  require_no_nul(process.cwd(), "the working directory");
  require(process.cwd().empty() || process.cwd()[0] == '/',
          "the working directory must be an absolute path");
  try {
    for (const auto& [name, value] : process.env()) {
      require_passable(name.size() + 1 + value.size(), "a variable with its name");
      config::validate_variable(name, value);
    }
  } catch (const std::invalid_argument& error) {
    require(false, error.what());
  }
}

void check_command(const v1::Command& command) {
  require(command.argv().empty() != command.shell().empty(),
          "a command needs either argv or a shell string");
  check_process(command);
  require_no_nul(command.shell(), "the shell string");
  require(!command.bash() || command.argv().empty(), "bash is for a shell string, not for argv");
  if (carries_files(command)) check_files(command);
  require(is_valid(command.linger()), "the linger must be from zero to 100 years");
  require(command.umask() <= 0777, "the umask must be at most 0777");
  require_passable(command.shell().size(), "the shell string");
}

void check_call(const v1::Call& call) {
  require(call.handler().empty() == call.has_worker(), "a call needs either a handler or a worker");
  if (!call.has_worker()) return;
  require(!call.worker().argv().empty(), "a worker needs argv");
  check_process(call.worker());
}

void check_retries(const v1::TaskSpec& spec) {
  constexpr int kHighestExitCode = 255;
  require(is_valid(spec.retry_backoff()), "the retry back-off must be from zero to 100 years");
  require(spec.retries() <= config::kMostRetries, "a task can have at most 1000 retries");
  if (spec.no_retry_on().empty()) return;
  require(spec.has_command(), "no_retry_on is for commands, as a call has no exit code");
  require(spec.no_retry_on_size() <= kHighestExitCode, "no_retry_on takes at most 255 exit codes");
  for (const int code : spec.no_retry_on()) {
    require(code >= 1 && code <= kHighestExitCode, "no_retry_on takes exit codes from 1 to 255");
  }
}

}  // namespace

void check_spec(const v1::TaskSpec& spec, const config::Limits& limits) {
  require(spec.has_command() || spec.has_call(), "a task needs a command or a call");
  std::size_t data = spec.has_call() ? spec.call().payload().size() : spec.command().input().size();
  require_size(data, limits.max_payload_bytes,
               spec.has_call() ? "the payload" : "the standard input", "max_payload_bytes");
  for (const v1::File& file : spec.command().put()) data += file.data().size();
  require_size(data, limits.max_payload_bytes, "the data to put, with the standard input,",
               "max_payload_bytes");
  const std::uint64_t dependencies = spec.after_size() + spec.after_end_size();
  if (dependencies > limits.max_dependencies) {
    refuse(v1::ERROR_REASON_TOO_LARGE,
           "the task has {} dependencies, above limits.max_dependencies ({})", dependencies,
           limits.max_dependencies);
  }
  require_size(spec.ByteSizeLong() - data, limits.max_spec_bytes,
               "the task, without its payload or input,", "max_spec_bytes");
  spec.has_call() ? check_call(spec.call()) : check_command(spec.command());

  check_mark(spec.request_id(), "the request id");
  check_mark(spec.name(), "the name");
  check_mark(spec.key(), "the key");
  check_mark(spec.unique(), "the unique text");
  check_shape(spec);
  for (const auto& [key, value] : spec.labels()) {
    require(!key.empty() && key.find('=') == std::string::npos,
            "a label's key must not be empty or contain '='");
    require_no_nul(key, "a label");
    require_no_nul(value, "a label");
  }
  require(is_valid(spec.timeout()), "the timeout must be from zero to 100 years");
  require(is_valid(spec.delay()), "the delay must be from zero to 100 years");
  require(is_valid(spec.not_before()), "the time to start must be from 1970 to 2199");
  check_retries(spec);
}

}  // namespace poold::model
