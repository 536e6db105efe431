#include <google/protobuf/struct.pb.h>

#include "common/posix.h"
#include "poolctl/contexts.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

struct ContextOptions {
  std::string name;
  bool replace = false;
};

ContextOptions& declare_context_name(Syntax& verb) {
  auto& options = verb.hold<ContextOptions>();
  verb.argument("NAME", "The context", Syntax::Count::kOne, [&](const std::string& name) {
    if (!is_valid_name(name)) throw std::invalid_argument(fmt::format("a name is {}", kNameRule));
    options.name = name;
  });
  return options;
}

void refuse_local(const std::string& name) {
  if (name != kLocalContext) return;
  throw std::invalid_argument("the context 'local' is built in, and means this machine's daemon");
}

Context context_named(const Contexts& contexts, const std::string& name) {
  return name == kLocalContext ? Context{.address = client::Options::local_address()}
                               : contexts.at(name);
}

// Without the token.
google::protobuf::Struct summary_of(const Contexts& contexts, const std::string& name) {
  const Context context = context_named(contexts, name);
  google::protobuf::Struct object;
  auto& fields = *object.mutable_fields();
  fields["name"].set_string_value(name);
  fields["current"].set_bool_value(name == contexts.current);
  fields["address"].set_string_value(as_message(context.address));
  fields["has_certificate"].set_bool_value(!context.certificate.empty());
  fields["has_token"].set_bool_value(!context.token.empty());
  return object;
}

void warn_if_overridden() {
  for (const char* variable : {"POOLD_ADDR", "POOLD_CONTEXT"}) {
    if (!environment_or(variable).empty())
      return warn("{} is set, and comes before the context in use", variable);
  }
}

int add_one_context(Session& session, const ContextOptions& options) {
  refuse_local(options.name);
  const Context context = session.destination().as_context();
  google::protobuf::Struct summary;
  Contexts::edit([&](Contexts& contexts) {
    if (contexts.saved.contains(options.name) && !options.replace)
      throw std::runtime_error("there is a context " + options.name + " already; add --replace");
    contexts.saved[options.name] = context;
    summary = summary_of(contexts, options.name);
  });
  session.json ? print_json(summary) : fmt::print("saved the context {}\n", options.name);
  return kSuccess;
}

int use_context(Session& session, const ContextOptions& options) {
  google::protobuf::Struct summary;
  Contexts::edit([&](Contexts& contexts) {
    contexts.current = options.name;
    summary = summary_of(contexts, options.name);
  });
  session.json ? print_json(summary) : fmt::print("using the context {}\n", options.name);
  warn_if_overridden();
  return kSuccess;
}

int remove_context(Session& session, const ContextOptions& options) {
  refuse_local(options.name);
  google::protobuf::Struct summary;
  Contexts::edit([&](Contexts& contexts) {
    summary = summary_of(contexts, options.name);
    contexts.saved.erase(options.name);
    if (contexts.current != options.name) return;
    contexts.current = kLocalContext;
    warn("it was in use, so calls now go to this machine's daemon");
  });
  session.json ? print_json(summary) : fmt::print("removed the context {}\n", options.name);
  return kSuccess;
}

int list_contexts(Session& session) {
  const Contexts contexts = Contexts::load();
  std::vector<std::string> names{kLocalContext};
  for (const auto& [name, context] : contexts.saved) names.push_back(name);
  Table table;
  table.add({"NAME", "IN USE", "ADDRESS", "CERTIFICATE", "TOKEN"});
  for (const std::string& name : names) {
    if (session.json) print_json(summary_of(contexts, name));
    const Context context = context_named(contexts, name);
    table.add({name, name == contexts.current ? "*" : "", context.address,
               context.certificate.empty() ? "" : "saved", context.token.empty() ? "" : "saved"});
  }
  if (!session.json) table.flush();
  warn_if_overridden();
  return kSuccess;
}

}  // namespace

void add_context(Syntax& program) {
  const std::string example =
      "  poolctl context add lab --addr lab:7433 --ca-cert server.crt --token-file me.token";
  Syntax context = program.verb("context", "Save daemons' addresses, certificates and tokens",
                                example + "\n  poolctl context use lab");
  const auto attach = [](Syntax verb, int (*act)(Session&, const ContextOptions&)) -> auto& {
    ContextOptions& options = declare_context_name(verb);
    verb.action([&options, act](Session& session) { return act(session, options); });
    return options;
  };
  Syntax add = context.verb("add", "Save --addr, --ca-cert and --token-file under a name", example);
  add.flag("--replace", "Even if the name is taken", attach(add, &add_one_context).replace);
  attach(context.verb("use", "Send later calls there; 'local' is this machine's daemon",
                      "  poolctl context use lab\n  poolctl context use local"),
         &use_context);
  context.verb("list", "List the contexts, without their tokens", "  poolctl context list")
      .action(&list_contexts);
  attach(context.verb("remove", "Forget a context", "  poolctl context remove lab"),
         &remove_context);
}

}  // namespace poold::ctl
