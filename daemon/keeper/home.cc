#include "keeper/home.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

namespace poold::keeper {
namespace {

struct Homes {
  struct Look {
    bool is_usable = true;  // A home that hangs is still the user's home.
    bool is_under_way = false;
    std::chrono::steady_clock::time_point stale_at;
  };

  std::mutex mutex;
  std::condition_variable looked;
  std::map<std::string, Look> looks;
};

}  // namespace

bool is_usable_home(const std::filesystem::path& home, const std::filesystem::path& state_dir) {
  using namespace std::chrono_literals;
  if (home.empty() || home == state_dir) return false;
  static Homes& homes = *new Homes;  // Never destroyed, as a thread that hangs outlives main().
  std::unique_lock lock(homes.mutex);
  const auto [entry, is_first] = homes.looks.try_emplace(home.native());
  Homes::Look& look = entry->second;
  if (look.is_under_way || std::chrono::steady_clock::now() < look.stale_at) return look.is_usable;
  try {
    std::thread([home, state_dir, &look] {
      std::error_code absent;
      const bool is_usable = std::filesystem::is_directory(home, absent) &&
                             !std::filesystem::equivalent(home, state_dir, absent);
      const std::lock_guard guard(homes.mutex);
      look = {is_usable, false, std::chrono::steady_clock::now() + 1s};
      homes.looked.notify_all();
    }).detach();
    look.is_under_way = true;
  } catch (const std::system_error&) {  // Out of threads. The next call tries again.
  }
  if (is_first) homes.looked.wait_for(lock, 100ms, [&] { return !look.is_under_way; });
  return look.is_usable;
}

}  // namespace poold::keeper
