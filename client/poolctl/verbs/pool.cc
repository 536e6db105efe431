#include "api/pool_options.h"
#include "poolctl/arguments.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/resource_options.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

void declare_settings(Syntax& verb, v1::PoolConfig& config) {
  auto& reader = verb.hold<PoolOptionReader>(config);
  for (const PoolOption& option : pool_options()) {
    verb.option(option.flag(), std::string(option.value_name), std::string(option.help),
                [&](const std::string& text) { reader.read(option, utf8(text, "the value")); });
  }
  declare_resources(verb, "that each task holds by default",
                    [&](const std::string& resource, double amount) {
                      (*config.mutable_resources()->mutable_amounts())[resource] = amount;
                    });
  verb.option("--env", "NAME=VALUE", "Repeatable; together they replace the pool's variables",
              [&](const std::string& text) {
                const std::size_t equals = utf8(text, "the variable").find('=');
                if (equals == std::string::npos) throw std::invalid_argument("write NAME=VALUE");
                (*config.mutable_env()->mutable_variables())[text.substr(0, equals)] =
                    text.substr(equals + 1);
              });
}

template <class Request>
void add_action(Syntax& pool, const std::string& name, const std::string& summary,
                const std::string& arguments = {}) {
  Syntax verb = pool.verb(name, summary, "  poolctl pool " + name + " builds" + arguments);
  auto& request = verb.hold<Request>();
  verb.argument("NAME", "The pool", Syntax::Count::kOne,
                [&](const std::string& text) { request.set_pool(utf8(text, "the name")); });
  if constexpr (requires { request.config(); }) declare_settings(verb, *request.mutable_config());
  verb.action([&](Session& session) {
    const auto response = session.daemon().call(request);
    if (session.json) {
      print_json(response);
    } else if constexpr (requires { response.pool(); }) {
      print_pools({&response.pool(), &response.pool() + 1});
    } else {
      fmt::print("deleted pool {}\n", request.pool());
    }
    if constexpr (requires { response.warnings(); }) {
      for (const std::string& warning : response.warnings()) warn("{}", warning);
    }
    return kSuccess;
  });
}

int list(Session& session) {
  const v1::GetStatsResponse response = session.daemon().call(v1::GetStatsRequest());
  if (session.json) {
    for (const v1::Pool& pool : response.pools()) print_json(pool);
  } else {
    print_pools(response.pools());
  }
  return kSuccess;
}

}  // namespace

void add_pool(Syntax& program) {
  Syntax pool =
      program.verb("pool", "List, create, change, pause, resume, prestart or delete pools",
                   "  poolctl pool create builds --core 2 --max 8 --queue 100\n  poolctl "
                   "pool set builds --max 4");
  pool.verb("list", "List the pools; 'poolctl stats' has more figures", "  poolctl pool list")
      .action(&list);
  add_action<v1::CreatePoolRequest>(pool, "create", "Make a pool, or bring a terminated one back",
                                    " --core 2 --max 8 --queue 100");
  add_action<v1::UpdatePoolRequest>(pool, "set", "Change settings while it runs, all or none",
                                    " --max 4 --policy caller_runs");
  add_action<v1::PausePoolRequest>(pool, "pause", "Start nothing more; its queue still admits");
  add_action<v1::ResumePoolRequest>(pool, "resume", "Undo a pause");
  add_action<v1::PrestartPoolRequest>(pool, "prestart",
                                      "Start its core workers, and their warm workers");
  add_action<v1::DeletePoolRequest>(pool, "delete", "Remove a pool that has no unfinished tasks");
}

}  // namespace poold::ctl
