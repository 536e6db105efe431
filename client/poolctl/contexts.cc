#include "poolctl/contexts.h"

#include <absl/strings/strip.h>
#include <fcntl.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>
#include <sys/file.h>

#include "client/client.h"
#include "common/locations.h"
#include "common/posix.h"

namespace poold::ctl {
namespace {

using google::protobuf::Struct;

std::filesystem::path contexts_file() {
  return user_config_file().replace_filename("contexts.json");
}

const google::protobuf::Value& member(const Struct& object, const char* name) {
  const auto found = object.fields().find(name);
  return found == object.fields().end() ? google::protobuf::Value::default_instance()
                                        : found->second;
}

Contexts from_json(const std::string& text) {
  const auto damaged = [] {
    return std::runtime_error(contexts_file().string() + " is damaged; mend it or remove it");
  };
  Struct root;
  const std::string json(absl::StripPrefix(text, "\xef\xbb\xbf"));
  if (!google::protobuf::util::JsonStringToMessage(json, &root).ok()) throw damaged();
  Contexts contexts{.current = member(root, "current").string_value()};
  if (contexts.current.empty()) throw damaged();
  for (const auto& [name, value] : member(root, "contexts").struct_value().fields()) {
    const Struct& object = value.struct_value();
    Context& context = contexts.saved[name];
    context = {.address = member(object, "address").string_value(),
               .certificate = member(object, "certificate").string_value(),
               .token = member(object, "token").string_value()};
    if (context.address.empty()) throw damaged();
  }
  return contexts;
}

std::string to_json(const Contexts& contexts) {
  Struct root;
  (*root.mutable_fields())["current"].set_string_value(contexts.current);
  auto& saved = *(*root.mutable_fields())["contexts"].mutable_struct_value()->mutable_fields();
  for (const auto& [name, context] : contexts.saved) {
    auto& fields = *saved[name].mutable_struct_value()->mutable_fields();
    fields["address"].set_string_value(context.address);
    fields["certificate"].set_string_value(context.certificate);
    fields["token"].set_string_value(context.token);
  }
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  std::string text;
  if (!google::protobuf::util::MessageToJsonString(root, &text, options).ok()) {
    throw std::runtime_error("the contexts cannot be written as JSON");
  }
  return text;
}

}  // namespace

Contexts Contexts::load() {
  const std::filesystem::path file = contexts_file();
  // A home that cannot be entered, as under sudo, has none.
  std::error_code unreachable;
  return exists(file, unreachable) ? from_json(read_file(file)) : Contexts();
}

void Contexts::edit(const std::function<void(Contexts&)>& change) {
  const std::filesystem::path file = contexts_file();
  make_private_folders(file.parent_path());
  const Fd folder = open_file(file.parent_path(), O_RDONLY | O_DIRECTORY);
  check(flock(folder.get(), LOCK_EX), "cannot lock " + file.parent_path().string());
  Contexts contexts = load();
  change(contexts);

  // A new file is private whatever the old one was, and readers see one or the other whole.
  const std::filesystem::path draft = file.string() + ".new";
  const std::string failure = "cannot write " + draft.string();
  std::filesystem::remove(draft);
  const Fd output = open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
  write_all(output.get(), to_json(contexts), failure);
  check(fsync(output.get()), failure);
  std::filesystem::rename(draft, file);
}

const Context& Contexts::at(const std::string& name) const {
  if (const auto found = saved.find(name); found != saved.end()) return found->second;
  v1::Error error;
  error.set_reason(v1::ERROR_REASON_NOT_FOUND);
  error.set_message("there is no context '" + name + "'; 'poolctl context list' shows them");
  throw client::Error(error);
}

}  // namespace poold::ctl
