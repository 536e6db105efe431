#include "poolctl/files.h"

#include <fcntl.h>

#include "common/files.h"
#include "common/posix.h"
#include "poolctl/print.h"
#include "poolctl/session.h"

namespace poold::ctl {

void load_files(v1::Command& command, std::uint64_t limit) {
  if (command.put().empty()) return;
  const Fd here = open_file(".", O_PATH);
  FileCollector collector(here.get(), limit - std::min(limit, command.input().size()));
  for (const v1::File& named : command.put()) collector.add(named.path());
  if (!collector.failure().empty())
    throw std::invalid_argument("cannot put " + collector.failure());
  if (collector.files().empty()) throw std::invalid_argument("--put found no file in its folders");
  command.clear_put();
  for (auto& [path, found] : collector.files()) {
    v1::File& file = *command.add_put();
    file.set_path(path);
    file.set_data(std::move(found.data));
    file.set_executable(found.is_executable);
  }
}

bool save_files(std::uint64_t task, const google::protobuf::RepeatedPtrField<v1::File>& files) {
  bool has_saved_all = true;
  for (const v1::File& file : files) {
    try {
      write_beneath(AT_FDCWD, file.path(), file.data(), file.executable());
    } catch (const std::exception& error) {
      warn("cannot write {} of task {}: {}", file.path(), task, error.what());
      has_saved_all = false;
    }
  }
  return has_saved_all;
}

}  // namespace poold::ctl
