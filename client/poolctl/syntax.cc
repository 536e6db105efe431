#include "poolctl/syntax.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <sstream>

#include "common/version.h"

namespace poold::ctl {
namespace {

auto reporting_by_option(const Syntax::Setter& set) {
  return [set](const std::string& text) {
    try {
      set(text);
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError(error.what());
    }
  };
}

// Of the verb, or of one that it is under. Null unless it takes a value.
const CLI::Option* option_with_value(const CLI::App* verb, const std::string& name) {
  for (; verb != nullptr; verb = verb->get_parent()) {
    const CLI::Option* option = verb->get_option_no_throw(name);
    if (option != nullptr) return option->get_expected_min() > 0 ? option : nullptr;
  }
  return nullptr;
}

std::vector<Syntax::Choice> options_of(const CLI::App* verb) {
  std::vector<Syntax::Choice> choices;
  for (const CLI::App* app = verb; app != nullptr; app = app->get_parent()) {
    for (const CLI::Option* option : app->get_options()) {
      if (option->get_lnames().empty() || (app != verb && option == app->get_help_ptr())) continue;
      choices.push_back({"--" + option->get_lnames().front(), option->get_description()});
    }
  }
  return choices;
}

// Empty if the verb takes no more.
std::string argument_after(const CLI::App* verb, std::size_t given) {
  for (const CLI::Option* option : verb->get_options()) {
    if (!option->get_positional()) continue;
    if (given-- == 0 || option->get_allow_extra_args()) return option->get_name();
  }
  return {};
}

}  // namespace

bool takes_command(std::string_view verb) {
  return verb == "submit" || verb == "run" || verb == "batch" || verb == "schedule";
}

Syntax::Syntax(const std::string& program, const std::string& summary, const std::string& footer)
    : shared_(std::make_shared<Shared>()) {
  const auto app = std::make_shared<CLI::App>(summary, program);
  shared_->held.push_back(app);
  app_ = app.get();
  app_->fallthrough();
  app_->footer(footer);
  app_->set_version_flag("--version", program + " " + release_version());
  app_->get_formatter()->column_width(32);
  app_->get_formatter()->label("SUBCOMMAND", "VERB");
}

Syntax Syntax::verb(const std::string& name, const std::string& summary,
                    const std::string& examples) {
  app_->require_subcommand(0, 1);
  CLI::App* verb = app_->add_subcommand(name, summary)->group("Verbs");
  verb->footer(examples.empty() ? "" : "Examples:\n" + examples);
  return {verb, shared_};
}

void Syntax::option(const std::string& names, const std::string& value_name,
                    const std::string& help, const Setter& set) {
  app_->add_option(names)
      ->description(help)
      ->type_name(value_name)
      ->take_all()
      ->each(reporting_by_option(set));
}

void Syntax::flag(const std::string& names, const std::string& help,
                  const std::function<void()>& set) {
  app_->add_flag_callback(names, set, help);
}

void Syntax::flag(const std::string& names, const std::string& help, bool& value) {
  flag(names, help, [&value] { value = true; });
}

void Syntax::argument(const std::string& name, const std::string& help, Count count,
                      const Setter& set) {
  CLI::Option* argument = app_->add_option(name)->description(help)->each(reporting_by_option(set));
  count == Count::kOne ? argument->required() : argument->expected(0, -1)->allow_extra_args();
}

void Syntax::action(Action action) {
  app_->callback([shared = shared_.get(), action = std::move(action)] { shared->chosen = action; });
}

std::vector<std::string> Syntax::unlist_verbs() {
  std::vector<std::string> names;
  for (CLI::App* verb : app_->get_subcommands(nullptr)) {
    if (!verb->get_group().empty()) names.push_back(verb->get_name());
    verb->group("");
  }
  return names;
}

void Syntax::footer(const std::string& text) { app_->footer(text); }

Syntax::Action Syntax::parse(int argc, const char* const* argv) {
  std::string help_command = app_->get_name();
  const auto complain = [&](const std::string& complaint) {
    for (const CLI::App* app = app_; !app->get_subcommands().empty();) {
      app = app->get_subcommands().front();
      help_command += " " + app->get_name();
    }
    return std::invalid_argument(complaint + "; see '" + help_command + " --help'");
  };
  // It comes before any other complaint, as its value will have been taken for an argument.
  const auto refuse_unknown_option = [&] {
    for (const std::string& word : app_->remaining(/*recurse=*/true))
      if (word.starts_with('-')) throw complain("there is no option " + word);
  };
  try {
    app_->parse(argc, argv);
  } catch (const CLI::Success& help) {
    std::ostringstream text;
    app_->exit(help, text);
    std::fputs(text.str().c_str(), stdout);
    return nullptr;
  } catch (const CLI::ExtrasError&) {
    const std::string word = app_->remaining(/*recurse=*/true).at(0);
    const std::string verb = chosen_verb();
    if (word.starts_with('-')) throw complain("there is no option " + word);
    if (verb.empty()) throw complain("there is no verb '" + word + "'");
    throw complain("'" + word + "' was not expected" +
                   (takes_command(verb) ? "; put -- before a command" : ""));
  } catch (const CLI::ParseError& error) {
    refuse_unknown_option();
    throw complain(error.what());
  }
  if (!shared_->chosen) throw complain("a verb is needed");
  return shared_->chosen;
}

std::string Syntax::chosen_verb() const {
  return app_->get_subcommands().empty() ? "" : app_->get_subcommands().front()->get_name();
}

Syntax::Place Syntax::place_after(const std::vector<std::string>& words) const {
  Place place;
  const CLI::App* verb = app_;
  const CLI::Option* due = nullptr;
  std::size_t arguments = 0;
  for (const std::string& word : words) {
    const CLI::Option* option = std::exchange(due, nullptr);
    if (option != nullptr || word.starts_with('-')) {
      const std::string name =
          option != nullptr ? option->get_name() : word.substr(0, word.find('='));
      if (option_with_value(app_, name) != nullptr) place.global_options.push_back(word);
      if (option == nullptr) due = option_with_value(verb, word);
      continue;
    }
    const auto named =
        verb->get_subcommands([&](const CLI::App* next) { return next->check_name(word); });
    if (named.empty()) {
      ++arguments;
    } else {
      verb = named.front();
      place.verbs.push_back(word);
    }
  }
  if (due != nullptr) {
    place.parameter = due->get_name();
    place.value_name = due->get_type_name();
    if (option_with_value(app_, place.parameter) != nullptr) place.global_options.pop_back();
    return place;
  }
  place.parameter = argument_after(verb, arguments);
  place.options = options_of(verb);
  for (const CLI::App* next : verb->get_subcommands(nullptr))
    place.next_verbs.push_back({next->get_name(), next->get_description()});
  return place;
}

}  // namespace poold::ctl
