#include "poolctl/syntax.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <sstream>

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

}  // namespace

Syntax::Syntax(const std::string& program, const std::string& summary, const std::string& footer)
    : shared_(std::make_shared<Shared>()) {
  const auto app = std::make_shared<CLI::App>(summary, program);
  shared_->held.push_back(app);
  app_ = app.get();
  app_->fallthrough();
  app_->footer(footer);
  app_->set_version_flag("--version", program + " " POOLD_VERSION);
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
    const bool takes_command =
        verb == "submit" || verb == "run" || verb == "batch" || verb == "schedule";
    throw complain("'" + word + "' was not expected" +
                   (takes_command ? "; put -- before a command" : ""));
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

}  // namespace poold::ctl
