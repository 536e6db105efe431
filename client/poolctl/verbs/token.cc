#include "api/values.h"
#include "poolctl/arguments.h"
#include "poolctl/format.h"
#include "poolctl/pages.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

using Text = const std::string&;

int create(Session& session, v1::CreateTokenRequest& request) {
  // Release 1.0 would ignore the expiry, and send it back as an unknown field. So last_use_time is
  // set as a probe: a newer daemon clears it, and an older one sends that back too.
  if (request.token().has_expire_time()) request.mutable_token()->mutable_last_use_time();
  const v1::CreateTokenResponse response = session.daemon().call(request);
  if (response.token().has_last_use_time() ||
      response.token().has_expire_time() != request.token().has_expire_time()) {
    v1::RevokeTokenRequest revoke;
    revoke.set_name(request.token().name());
    session.daemon().call(revoke);
    v1::Error error;
    error.set_reason(v1::ERROR_REASON_WRONG_STATE);
    error.set_message("this daemon is too old for --expires, so no token was made");
    throw client::Error(error);
  }
  session.json ? print_json(response) : fmt::print("{}\n", response.secret());
  return kSuccess;
}

void add_create(Syntax& parent) {
  Syntax verb = parent.verb(
      "create", "Make a token and print it; it cannot be shown again",
      "  poolctl token create ci --role submitter --pool builds --allow-commands > ci.token");
  auto& request = verb.hold<v1::CreateTokenRequest>();
  v1::Token& token = *request.mutable_token();
  verb.argument("NAME", "What to call it", Syntax::Count::kOne,
                [&](Text name) { token.set_name(utf8(name, "the name")); });
  verb.option("--role", "viewer|submitter|admin|node", "What it may do",
              [&](Text word) { token.set_role(parse_word<v1::Role>(word)); });
  verb.option("--pool", "NAME", "Limit it to this pool; repeatable",
              [&](Text name) { token.add_pools(utf8(name, "the name")); });
  verb.flag("--allow-commands", "Let a submitter run commands, with the power of the pool's user",
            [&] { token.set_allow_commands(true); });
  verb.option("--expires", "DUR", "Refuse it after this long, such as 90d", [&](Text text) {
    const Duration lifetime = parse_duration(text);
    if (lifetime <= Duration::zero()) throw std::invalid_argument("must be more than zero");
    set_time(token.mutable_expire_time(), Duration(wall_clock_now()) + lifetime);
  });
  verb.action([&](Session& session) { return create(session, request); });
}

std::string describe_expiry(const v1::Token& token) {
  if (!token.has_expire_time()) return "never";
  const bool has_expired =
      std::chrono::seconds(token.expire_time().seconds()) + Duration(token.expire_time().nanos()) <=
      Duration(wall_clock_now());
  return has_expired ? "expired" : describe_time(token.expire_time());
}

int list(Session& session) {
  Table table;
  table.add({"NAME", "ROLE", "COMMANDS", "CREATED", "POOLS", "EXPIRES", "LAST USED"});
  for_each_page(session.daemon(), v1::ListTokensRequest(), [&](const v1::ListTokensResponse& page) {
    for (const v1::Token& token : page.tokens()) {
      if (session.json) print_json(token);
      table.add({token.name(), word_for(token.role()),
                 token.allow_commands() || token.role() == v1::ROLE_ADMIN ? "yes" : "no",
                 describe_time(token.create_time()),
                 token.pools().empty() ? "all" : fmt::format("{}", fmt::join(token.pools(), ",")),
                 describe_expiry(token),
                 token.has_last_use_time() ? describe_time(token.last_use_time()) : "never"});
    }
  });
  if (!session.json) table.flush();
  return kSuccess;
}

void add_revoke(Syntax& parent) {
  Syntax verb = parent.verb("revoke", "End a token, and its open calls, at once",
                            "  poolctl token revoke ci");
  auto& request = verb.hold<v1::RevokeTokenRequest>();
  verb.argument("NAME", "The token", Syntax::Count::kOne,
                [&](Text name) { request.set_name(utf8(name, "the name")); });
  verb.action([&](Session& session) {
    const v1::RevokeTokenResponse response = session.daemon().call(request);
    session.json ? print_json(response) : fmt::print("revoked the token {}\n", request.name());
    return kSuccess;
  });
}

}  // namespace

void add_token(Syntax& program) {
  Syntax token = program.verb("token", "Create, list or revoke tokens for access over TCP",
                              "  poolctl token create dashboard --role viewer");
  add_create(token);
  token.verb("list", "List the tokens", "  poolctl token list").action(&list);
  add_revoke(token);
}

}  // namespace poold::ctl
