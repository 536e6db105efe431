#include "service/rights.h"

#include "model/refusal.h"
#include "model/rights.h"

namespace poold::service {

engine::RightsCheck rights_check_for(const v1::TaskEdit& edit, TokensByOwner tokens,
                                     std::shared_ptr<const config::Settings> settings) {
  return [moves = edit.has_pool(), tokens = std::move(tokens), settings = std::move(settings)](
             const model::Owner& owner, const v1::TaskSpec& spec) {
    if (owner.uid) return model::check_open_to_users(settings->users, spec);
    if (owner.id == 0 || !moves) return;
    const auto token = tokens.find(owner.id);
    if (token == tokens.end()) {
      model::refuse(v1::ERROR_REASON_NOT_PERMITTED, "its token {} has been revoked or has expired",
                    owner.name);
    }
    token->second->require_pool(spec.pool());
  };
}

}  // namespace poold::service
