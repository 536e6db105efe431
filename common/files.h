#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

// The small files that travel to and from a command, as the client and the keeper read and write
// them. No path or link leads out of the folder that it is taken from.
namespace poold {

// In each direction.
inline constexpr std::size_t kMostFiles = 1000;
inline constexpr std::size_t kLongestFilePath = 1024;

// The path without needless slashes and dots, or "." for the folder itself. Throws
// std::invalid_argument, saying what is wrong with "it", unless it is relative and without "..".
std::string inner_path(std::string_view path);

// Reads files into memory, and never waits for a pipe or a device.
class FileCollector {
 public:
  struct File {
    std::string data;
    bool is_executable = false;
  };

  // The folder must stay open. `limit` is for all the data together.
  FileCollector(int folder, std::uint64_t limit) : folder_(folder), limit_(limit) {}

  // A file, or all the files below a folder. Leaves out what cannot be had, and goes on.
  void add(std::string_view path);

  std::map<std::string, File>& files() { return files_; }
  // "PATH: why", for the first that was left out.
  const std::string& failure() const { return failure_; }

 private:
  void add_file(const std::string& path, std::uint64_t size, bool is_executable);
  void add_folder(const std::string& path);

  const int folder_;
  const std::uint64_t limit_;
  std::uint64_t bytes_ = 0;
  std::size_t visits_ = 0;
  std::map<std::string, File> files_;
  std::string failure_;
};

// Makes the folders on the way, and replaces whatever file or link has the name, in one step.
// Throws std::exception with the reason alone.
void write_beneath(int folder, std::string_view path, std::string_view data, bool is_executable);

}  // namespace poold
