#pragma once

#include <memory>
#include <mutex>

#include "client/client.h"

namespace poold::ctl {

// Keeps the progress of running calls on one line of standard error, if that is a terminal. It asks
// the daemon from a thread of its own, so the client must last until the program ends.
class ProgressLine {
 public:
  // Of the tasks with these ids, or if there are none, of those that match.
  ProgressLine(client::Client& daemon, const std::vector<std::uint64_t>& ids,
               const v1::TaskFilter& filter);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  // The line stays away for as long as the result is held, so that something else can be printed.
  std::unique_lock<std::mutex> hide();

 private:
  // Shared with the thread, which is never waited for: a daemon that is away can block it for long.
  struct Screen {
    // False once the line is no longer wanted.
    bool draw(const std::string& line);

    std::mutex mutex;  // Guards the rest.
    bool is_drawn = false;
    bool is_over = false;
  };

  const std::shared_ptr<Screen> screen_ = std::make_shared<Screen>();
};

}  // namespace poold::ctl
