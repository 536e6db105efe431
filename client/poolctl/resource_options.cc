#include "poolctl/resource_options.h"

#include <stdexcept>

#include "api/resources.h"

namespace poold::ctl {

void declare_resources(Syntax& syntax, const std::string& purpose,
                       const std::function<void(const std::string& resource, double amount)>& set) {
  const auto add = [&](const std::string& resource, const char* value_name, const char* noun) {
    syntax.option(
        "--" + resource, value_name, noun + purpose,
        [resource, set](const std::string& text) { set(resource, parse_amount(resource, text)); });
  };
  add(kCpus, "N", "CPUs, whole or not, ");
  add(kMemory, "SIZE", "Memory ");
  add(kGpus, "N", "GPUs, or a fraction of one, ");
  syntax.option("--resource", "NAME=AMOUNT", "Any other resource " + purpose + "; repeatable",
                [set](const std::string& text) {
                  const std::size_t equals = text.find('=');
                  if (equals == std::string::npos) throw std::invalid_argument("write NAME=AMOUNT");
                  const std::string resource = text.substr(0, equals);
                  set(resource, parse_amount(resource, text.substr(equals + 1)));
                });
}

}  // namespace poold::ctl
