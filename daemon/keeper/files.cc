#include "keeper/files.h"

#include <fcntl.h>

#include <set>

#include "common/files.h"
#include "common/posix.h"
#include "keeper/scratch.h"

namespace poold::keeper {

Delivery plan_delivery(Spawn& request, int input, std::size_t input_size) {
  Delivery delivery{.input_size = static_cast<off_t>(input_size)};
  std::set<std::string> folders;  // Each sorts before those inside it.
  for (File& file : *request.mutable_put()) {
    const std::filesystem::path path = inner_path(file.path());
    for (auto folder = path.parent_path(); !folder.empty(); folder = folder.parent_path()) {
      folders.insert(folder);
    }
    write_all(input, file.data(), "cannot hold the files");
    delivery.files.push_back({path, file.data().size(), file.executable() ? 0777U : 0666U});
    std::string().swap(*file.mutable_data());
  }
  delivery.folders.assign(folders.begin(), folders.end());
  return delivery;
}

Exit Fetch::run() const {
  Exit exit;
  try {
    const Cleanup rights = user ? with_rights_of(*user) : Cleanup();
    const Fd top = open_file(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW);
    FileCollector collector(top.get(), limit);
    for (const std::string& path : paths) collector.add(path);
    for (auto& [path, found] : collector.files()) {
      File& file = *exit.add_files();
      file.set_path(path);
      file.set_data(std::move(found.data));
      file.set_executable(found.is_executable);
    }
    if (!collector.failure().empty()) exit.set_get_failure("cannot get " + collector.failure());
  } catch (const std::exception& error) {
    exit.set_get_failure(std::string("cannot get its files: ") + error.what());
  }
  return exit;
}

}  // namespace poold::keeper
