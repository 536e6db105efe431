#include "model/rights.h"

#include "model/refusal.h"

namespace poold::model {

void check_permission(const Caller& caller, const v1::TaskSpec& spec) {
  caller.require_pool(spec.pool());
  if (names_program(spec) && !caller.is_admin() && !caller.token.allow_commands()) {
    refuse(v1::ERROR_REASON_NOT_PERMITTED,
           "the token {} may only call handlers; {} need one made with --allow-commands",
           caller.token.name(), spec.has_call() ? "calls with their own worker" : "commands");
  }
}

void check_open_to_users(const config::Users& users, const v1::TaskSpec& spec) {
  const auto require = [](std::string_view kind, const std::string& name,
                          const std::vector<std::string>& open) {
    if (std::ranges::find(open, name) != open.end()) return;
    refuse(v1::ERROR_REASON_NOT_PERMITTED, "{0} {1} is not open to local users; users.{0}s has {2}",
           kind, name, open.empty() ? "none" : fmt::to_string(fmt::join(open, ", ")));
  };
  require("pool", spec.pool(), users.pools);
  if (!names_program(spec) && !config::is_built_in(spec.call().handler()))
    require("handler", spec.call().handler(), users.handlers);
}

Owner owner_for(const Caller& caller, const v1::TaskSpec& spec) {
  return {caller.owner, caller.token.name(),
          /*untrusted=*/names_program(spec) && !caller.is_admin(), caller.uid};
}

}  // namespace poold::model
