#include "poolctl/task_options.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "api/values.h"
#include "common/text.h"
#include "poolctl/arguments.h"
#include "poolctl/editable_options.h"
#include "poolctl/files.h"
#include "poolctl/filter.h"

namespace poold::ctl {
namespace {

using Text = const std::string&;

void set_variable(v1::Command& command, Text name, Text value) {
  (*command.mutable_env())[utf8(name, "the name of an environment variable")] =
      is_utf8(value)
          ? value
          : throw std::invalid_argument("the environment variable " + name + " is not UTF-8");
}

void add_ids(google::protobuf::RepeatedField<std::uint64_t>& ids, Text list) {
  for (const auto id : absl::StrSplit(list, ',')) ids.Add(parse_id(std::string(id)));
}

// The daemon is asked for its limit only when that may matter, and no more than it is read.
std::string read_data(Session& session, Text file) {
  constexpr std::size_t kSurelyAllowed = 64 << 10;
  const Fd input = open_input(file);
  std::string data = read_all(input.get(), "cannot read " + file, kSurelyAllowed);
  if (data.size() <= kSurelyAllowed) return data;
  const std::uint64_t limit = session.daemon().call(v1::GetHealthRequest()).max_payload_bytes();
  if (data.size() <= limit)
    data += read_all(input.get(), "cannot read " + file, limit - data.size());
  if (data.size() <= limit) return data;
  throw std::invalid_argument(fmt::format("{} is larger than limits.max_payload_bytes ({})",
                                          file == "-" ? "the standard input" : file,
                                          format_size(limit)));
}

}  // namespace

void TaskOptions::declare(Syntax& syntax) {
  syntax.option("--shell", "STRING", "Run this with /bin/sh",
                [this](Text text) { shell_ = utf8(text, "the shell string"); });
  syntax.option("--handler", "NAME", "Call this handler",
                [this](Text name) { handler_ = utf8(name, "the name"); });
  syntax.option("--name", "TEXT", "What to call it in lists",
                [this](Text name) { spec_.set_name(utf8(name, "the name")); });
  syntax.option("--pool", "NAME", "The pool (default: the handler's, or default)",
                [this](Text name) { spec_.set_pool(utf8(name, "the name")); });
  syntax.flag("--wait-for-room", "If the pool is saturated, wait instead of going to its policy",
              wait_for_room_);
  syntax.option("--label", "KEY=VALUE", "A mark to find it by; repeatable",
                [this](Text text) { add_label(*spec_.mutable_labels(), text); });
  syntax.option("--request-id", "TEXT", "Submitting the same again gives the same task",
                [this](Text id) { spec_.set_request_id(utf8(id, "the request id")); });
  syntax.option("--unique", "TEXT", "If an unfinished task of yours has this text, give that one",
                [this](Text text) { spec_.set_unique(required_text(text)); });
  syntax.option("--after", "ID,...", "Start once these have succeeded",
                [this](Text ids) { add_ids(*spec_.mutable_after(), ids); });
  syntax.option("--after-end", "ID,...", "Start once these have ended, however",
                [this](Text ids) { add_ids(*spec_.mutable_after_end(), ids); });
  declare_editable_options(syntax, spec_);
  syntax.option("--key", "TEXT", "Tasks with the same key share the pool's limits for a key",
                [this](Text text) { spec_.set_key(required_text(text)); });
  declare_command(syntax);
}

void TaskOptions::declare_command(Syntax& syntax) {
  syntax.option("--cwd", "DIR", "The working directory", [this](Text folder) {
    if (folder.empty()) throw std::invalid_argument("the working directory is empty");
    command_.set_cwd(utf8(std::filesystem::absolute(folder), "the working directory"));
  });
  syntax.option("--env", "NAME[=VALUE]", "Set a variable, or pass yours on; repeatable",
                [this](Text text) {
                  const std::size_t equals = text.find('=');
                  if (equals != std::string::npos)
                    return set_variable(command_, text.substr(0, equals), text.substr(equals + 1));
                  const char* own = std::getenv(text.c_str());
                  if (own == nullptr)
                    throw std::invalid_argument(text + " is not set here; write NAME=VALUE");
                  set_variable(command_, text, own);
                });
  syntax.flag("--inherit-env", "Pass on all your variables", inherit_env_);
  syntax.option("--stdin", "FILE|-", "The command's standard input",
                [this](Text file) { input_file_ = file; });
  syntax.option("--put", "PATH", "Copy this file or folder into its scratch folder; repeatable",
                [this](Text path) { command_.add_put()->set_path(utf8(path, "the path")); });
  syntax.option("--get", "PATH", "Bring this back from its scratch folder; repeatable",
                [this](Text path) { command_.add_get(utf8(path, "the path")); });
  syntax.option("--memory-limit", "SIZE", "For the command and all that it starts",
                [this](Text text) { command_.set_memory_limit(parse_size(text)); });
  syntax.flag("--bash", "Run shell commands with bash instead of /bin/sh",
              [this] { command_.set_bash(true); });
  syntax.option("--linger", "DURATION",
                "How long what the command leaves running has to end (default: 1s)",
                [this](Text text) { set_time(command_.mutable_linger(), parse_duration(text)); });
}

void TaskOptions::declare_payload(Syntax& syntax) {
  syntax.option("--payload", "TEXT", "What the handler is given",
                [this](Text text) { payload_ = text; });
  syntax.option("--payload-file", "FILE|-", "The same, from a file",
                [this](Text file) { payload_file_ = file; });
}

v1::TaskSpec TaskOptions::spec(Session& session, bool needs_work) const {
  const bool has_argv = session.command && !session.command->empty();
  const int kinds = static_cast<int>(has_argv) + static_cast<int>(shell_.has_value()) +
                    static_cast<int>(handler_.has_value());
  if (kinds > 1 || (kinds == 0 && needs_work)) {
    throw std::invalid_argument(
        "say what to run with one of: -- PROGRAM ARGUMENTS..., --shell STRING, --handler NAME");
  }
  v1::TaskSpec spec = spec_;
  if (handler_) {
    *spec.mutable_call() = call(session);
  } else {
    *spec.mutable_command() = command(session);
    if (needs_work && !command_.put().empty()) {  // A batch reads them for each item.
      load_files(*spec.mutable_command(),
                 session.daemon().call(v1::GetHealthRequest()).max_payload_bytes());
    }
  }
  return spec;
}

v1::TaskSpec TaskOptions::shell_command(Session& session, const std::string& script) const {
  TaskOptions plain;
  plain.inherit_env_ = inherit_env_;
  plain.shell_ = script;
  plain.command_.set_cwd(command_.cwd());
  plain.command_.set_bash(command_.bash());
  *plain.command_.mutable_env() = command_.env();
  v1::TaskSpec spec;
  *spec.mutable_command() = plain.command(session);
  spec.mutable_command()->clear_argv();
  return spec;
}

v1::Call TaskOptions::call(Session& session) const {
  if (command_.ByteSizeLong() > 0 || inherit_env_ || input_file_) {
    throw std::invalid_argument(
        "--bash, --linger, --cwd, --env, --inherit-env, --stdin, --put, --get and --memory-limit "
        "are for commands, not handlers");
  }
  if (payload_ && payload_file_)
    throw std::invalid_argument("give --payload or --payload-file, not both");
  v1::Call call;
  call.set_handler(*handler_);
  call.set_payload(payload_file_ ? read_data(session, *payload_file_) : payload_.value_or(""));
  return call;
}

v1::Command TaskOptions::command(Session& session) const {
  if (payload_ || payload_file_)
    throw std::invalid_argument("a payload needs --handler; a command takes --stdin");
  const bool carries_files = !command_.put().empty() || !command_.get().empty();
  if (carries_files && !command_.cwd().empty())
    throw std::invalid_argument("--put and --get use a scratch folder, so give no --cwd");
  v1::Command command;
  if (passes_surroundings_ && session.daemon_is_own()) {
    if (command_.cwd().empty() && !carries_files)
      command.set_cwd(utf8(std::filesystem::current_path(), "the working directory"));
    if (const std::string path = environment_or("PATH"); !path.empty())
      set_variable(command, "PATH", path);
    const mode_t mask = umask(0077);  // It can be read only by setting it.
    umask(mask);
    command.set_umask(mask);
  }
  for (char** entry = environ; inherit_env_ && *entry != nullptr; ++entry) {
    const std::pair<std::string, std::string> variable =
        absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    if (!variable.first.empty()) set_variable(command, variable.first, variable.second);
  }
  command.MergeFrom(command_);
  command.set_shell(shell_.value_or(""));
  for (const std::string& word : session.command.value_or(std::vector<std::string>())) {
    command.add_argv(utf8(word, fmt::format("argument {}", command.argv_size())));
  }
  if (input_file_) command.set_input(read_data(session, *input_file_));
  return command;
}

}  // namespace poold::ctl
