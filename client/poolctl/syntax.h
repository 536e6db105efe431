#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace poold::ctl {

class Session;

// Whether the verb takes a command after "--".
bool takes_command(std::string_view verb);

// Declares a verb's command line. CLI11 does the work, hidden in syntax.cc because each file that
// includes it takes ten seconds longer to compile.
class Syntax {
 public:
  // Called once for each value. Throws std::invalid_argument.
  using Setter = std::function<void(const std::string&)>;
  // Returns the exit status.
  using Action = std::function<int(Session&)>;
  enum class Count { kOne, kAny };

  struct Choice {
    std::string word;
    std::string help{};
  };
  // What may come next on a command line.
  struct Place {
    std::vector<std::string> verbs;           // So far.
    std::vector<std::string> global_options;  // Those so far that have a value, with it.
    // The option whose value is due, or else the next argument, such as "--pool" or "ID".
    std::string parameter;
    std::string value_name;  // Of that option.
    std::vector<Choice> next_verbs;
    std::vector<Choice> options;
  };

  Syntax(const std::string& program, const std::string& summary, const std::string& footer);

  Syntax verb(const std::string& name, const std::string& summary,
              const std::string& examples = {});
  void option(const std::string& names, const std::string& value_name, const std::string& help,
              const Setter& set);
  void flag(const std::string& names, const std::string& help, const std::function<void()>& set);
  void flag(const std::string& names, const std::string& help, bool& value);
  void argument(const std::string& name, const std::string& help, Count count, const Setter& set);
  void action(Action action);
  // Takes the verbs so far out of the help's list, and returns the names of those that were in it.
  std::vector<std::string> unlist_verbs();
  void footer(const std::string& text);

  // Storage for what the options set, which lasts as long as the syntax.
  template <class Values, class... Arguments>
  Values& hold(Arguments&... arguments) {
    auto values = std::make_shared<Values>(arguments...);
    shared_->held.push_back(values);
    return *values;
  }

  // The chosen verb's action, or none if it printed help. Throws std::invalid_argument.
  Action parse(int argc, const char* const* argv);
  // The first verb on the command line, even if parsing failed after it.
  std::string chosen_verb() const;
  // The words need not be valid, and no setter is called.
  Place place_after(const std::vector<std::string>& words) const;

 private:
  struct Shared {
    std::vector<std::shared_ptr<void>> held;
    Action chosen;
  };

  Syntax(CLI::App* app, std::shared_ptr<Shared> shared) : app_(app), shared_(std::move(shared)) {}

  CLI::App* app_;
  std::shared_ptr<Shared> shared_;
};

}  // namespace poold::ctl
