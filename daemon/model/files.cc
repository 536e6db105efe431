#include "model/files.h"

#include <filesystem>
#include <set>

#include "common/files.h"

namespace poold::model {
namespace {

bool is_among(const std::set<std::string>& wanted, const std::string& path) try {
  for (std::filesystem::path part = inner_path(path); !part.empty(); part = part.parent_path()) {
    if (wanted.contains(part)) return true;
  }
  return wanted.contains(".");
} catch (const std::invalid_argument&) {
  return false;
}

}  // namespace

std::string pack_files(Files files) {
  if (files.empty()) return {};
  v1::TaskResult packed;
  packed.mutable_files()->Swap(&files);
  return packed.SerializeAsString();
}

Files unpack_files(const std::string& result, const Spec& spec) {
  v1::TaskResult packed;
  if (!packed.ParseFromString(result)) return {};
  v1::TaskSpec message;
  spec.unpack(message, /*with_data=*/false);
  std::set<std::string> wanted;
  for (const std::string& path : message.command().get()) wanted.insert(inner_path(path));
  Files files;
  for (v1::File& file : *packed.mutable_files()) {
    if (is_among(wanted, file.path())) files.Add(std::move(file));
  }
  return files;
}

}  // namespace poold::model
