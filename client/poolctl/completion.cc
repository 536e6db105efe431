#include "poolctl/completion.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "api/values.h"
#include "common/text.h"
#include "poolctl/columns.h"
#include "poolctl/exit.h"
#include "poolctl/failure.h"
#include "poolctl/format.h"
#include "poolctl/overview.h"

namespace poold::ctl {
namespace {

using Choices = std::vector<Syntax::Choice>;

constexpr auto kPatienceOfShell = std::chrono::seconds(2);
constexpr std::uint32_t kTasksOffered = 100;
constexpr std::size_t kWidestChoiceHelp = 60;

Choices choices_in(const std::string& text, const char* separator) {
  Choices choices;
  for (const auto word : absl::StrSplit(text, separator)) choices.push_back({std::string(word)});
  return choices;
}

template <class Enum>
Choices choices_of_enum() {
  const google::protobuf::EnumDescriptor& type = *google::protobuf::GetEnumDescriptor<Enum>();
  Choices choices;
  for (int i = 1; i < type.value_count(); ++i)
    choices.push_back({enum_word(type, type.value(i)->number())});
  return choices;
}

template <class Messages>
Choices names_of(const Messages& messages) {
  Choices choices;
  for (const auto& message : messages) choices.push_back({message.name()});
  return choices;
}

Choices context_names() {
  Choices choices{{kLocalContext}};
  for (const auto& [name, context] : Contexts::load().saved)
    choices.push_back({name, context.address});
  return choices;
}

// The newest of those that the verb can take.
Choices task_ids(Session& session, const std::string& verb) {
  int first = v1::TASK_STATE_WAITING;
  int last = v1::TaskState_MAX;
  if (verb == "edit" || verb == "hold") last = v1::TASK_STATE_QUEUED;
  if (verb == "release") last = v1::TASK_STATE_WAITING;
  if (verb == "cancel" || verb == "why") last = v1::TASK_STATE_RUNNING;
  if (verb == "clean" || verb == "retry") first = v1::TASK_STATE_SUCCEEDED;
  v1::ListTasksRequest request;
  request.set_newest_first(true);
  request.set_page_size(kTasksOffered);
  for (int state = first; state <= last; ++state)
    request.mutable_filter()->add_states(static_cast<v1::TaskState>(state));
  const v1::ListTasksResponse page = session.daemon().call(request);
  Choices choices;
  for (const v1::Task& task : page.tasks()) {
    choices.push_back({std::to_string(task.id()),
                       word_for(task.state()) + ": " + describe_named_work(task.spec())});
  }
  return choices;
}

// The names of what a verb such as `pool` administers.
Choices names_for(Session& session, const std::string& noun) {
  if (noun == "context") return context_names();
  client::Client& daemon = session.daemon();
  if (noun == "pool") return names_of(daemon.call(v1::GetStatsRequest()).pools());
  if (noun == "node") return names_of(all_nodes(daemon));
  if (noun == "token") return names_of(daemon.call(v1::ListTokensRequest()).tokens());
  if (noun == "schedule") return names_of(daemon.call(v1::ListSchedulesRequest()).schedules());
  if (noun != "handler") return {};
  const v1::GetHealthResponse health = daemon.call(v1::GetHealthRequest());
  Choices choices;
  for (const std::string& handler : health.handlers()) choices.push_back({handler});
  return choices;
}

// Those of every node, which leaves the built-in ones out.
Choices handlers_to_roll(Session& session) {
  std::set<std::string> names;
  for (const v1::Node& node : all_nodes(session.daemon()))
    names.insert(node.handlers().begin(), node.handlers().end());
  Choices choices;
  for (const std::string& name : names) choices.push_back({name});
  return choices;
}

Choices values_for(Session& session, const Syntax::Place& place) {
  const std::string& name = place.parameter;
  if (name == "--state") return choices_of_enum<v1::TaskState>();
  if (name == "--group-by") return choices_of_enum<v1::GroupKey>();
  if (name == "--columns") return choices_in(all_column_names(), ", ");
  if (name == "--pool" || name == "--set-pool") return names_for(session, "pool");
  if (name == "--handler" || name == "--context") return names_for(session, name.substr(2));
  if (name == "--after" || name == "--after-end") return task_ids(session, "");
  if (name == "HANDLER") return handlers_to_roll(session);
  if (name == "ID") return task_ids(session, place.verbs.back());
  if (name == "NAME" && place.verbs.back() != "create" && place.verbs.back() != "add")
    return names_for(session, place.verbs.front());
  Choices words = choices_in(place.value_name, "|");  // As in "true|false".
  const auto is_literal = [](const Syntax::Choice& choice) {
    return !choice.word.empty() && std::ranges::all_of(choice.word, [](char letter) {
      return (letter >= 'a' && letter <= 'z') || letter == '_';
    });
  };
  return std::ranges::all_of(words, is_literal) ? words : Choices();
}

// Takes up the options on the line that say which daemon is meant.
void apply_global_options(Session& session, const std::vector<std::string>& global_options) {
  Syntax syntax("poolctl", "", "");
  session.declare(syntax);
  syntax.action([](Session&) { return kSuccess; });
  std::vector<const char*> argv{"poolctl"};
  for (const std::string& word : global_options) argv.push_back(word.c_str());
  syntax.parse(static_cast<int>(argv.size()), argv.data());
}

}  // namespace

void complete(const Syntax& program, std::vector<std::string> words) try {
  if (words.empty()) words.emplace_back();
  const std::string typed = std::move(words.back());
  words.pop_back();
  if (std::ranges::count(words, "--") > 0) return;
  if (!words.empty() && words.front() == "help") words.erase(words.begin());
  // In "--state=failed,que", all but the last item stays.
  const std::size_t equals = typed.starts_with("--") ? typed.find('=') : std::string::npos;
  if (equals != std::string::npos) words.push_back(typed.substr(0, equals));
  const std::string kept = typed.substr(0, typed.find_last_of("=,") + 1);

  leave_at(std::chrono::steady_clock::now() + kPatienceOfShell, kSuccess, "the daemon is slow");
  const Syntax::Place place = program.place_after(words);
  Choices choices = typed.starts_with('-') ? place.options : place.next_verbs;
  if (place.parameter.starts_with('-') || choices.empty()) {
    Session session;
    apply_global_options(session, place.global_options);
    choices = values_for(session, place);
  }
  for (const auto& [word, help] : choices) {
    // A shell puts it on the command line as it is.
    const bool is_plain =
        is_valid_name(word.substr(std::min(word.size(), word.find_first_not_of('-'))));
    if (!is_plain || !(kept + word).starts_with(typed)) continue;
    fmt::print("{}{}\t{}\n", kept, word, shortened(printable(help), kWidestChoiceHelp));
  }
} catch (const std::exception&) {  // The shell offers file names instead.
}

}  // namespace poold::ctl
