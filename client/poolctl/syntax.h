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

// Declares a verb's command line. CLI11 does the work, behind this door because each file that
// includes it takes ten seconds longer to compile.
class Syntax {
 public:
  // Called once for each value. Throws std::invalid_argument.
  using Setter = std::function<void(const std::string&)>;
  // Returns the exit status.
  using Action = std::function<int(Session&)>;
  enum class Count { kOne, kAny };

  Syntax(const std::string& program, const std::string& summary, const std::string& footer);

  Syntax verb(const std::string& name, const std::string& summary,
              const std::string& examples = {});
  void option(const std::string& names, const std::string& value_name, const std::string& help,
              const Setter& set);
  void flag(const std::string& names, const std::string& help, const std::function<void()>& set);
  void flag(const std::string& names, const std::string& help, bool& value);
  void argument(const std::string& name, const std::string& help, Count count, const Setter& set);
  void action(Action action);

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
