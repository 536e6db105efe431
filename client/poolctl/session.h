#pragma once

#include <fmt/format.h>

#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/client.h"
#include "common/text.h"
#include "poolctl/destination.h"
#include "poolctl/syntax.h"

namespace poold::ctl {

// What every verb has: the global options, and the daemon that they name.
class Session {
 public:
  void declare(Syntax& syntax);

  client::Client& daemon();
  // Whether the daemon's socket belongs to this user or is the one for local users, so that
  // commands run as this user and see the same files.
  bool daemon_is_own();
  const std::string& address() { return options().address; }
  const Destination& destination() const { return destination_; }

  bool json = false;
  std::optional<std::vector<std::string>> command;  // What came after "--".

 private:
  // Resolved on first use, so that a damaged context stops only the verbs that need a daemon.
  const client::Options& options();

  Destination destination_;
  std::optional<client::Options> options_;
  std::optional<client::Client> client_;
};

void print_json(const google::protobuf::Message& message);
// One line on standard error, with whatever it quotes made safe for a terminal.
template <class... Values>
void warn(fmt::format_string<Values...> format, Values&&... values) {
  std::fflush(stdout);
  fmt::print(stderr, "poolctl: {}\n",
             printable(fmt::format(format, std::forward<Values>(values)...)));
}

// From now on, SIGINT and SIGTERM call `handle` on a thread of its own, with how many there have
// been. Call it before any other thread starts.
void on_interrupt(std::function<void(int count)> handle);
// Keeps those signals pending for a later on_interrupt(), while what it must undo is being made.
sigset_t hold_interrupts();

// Skips the destructors: gRPC's take longer than most verbs do.
[[noreturn]] void leave(int status);
// Ends the program then, whatever it is waiting for.
void leave_at(std::chrono::steady_clock::time_point deadline, int status, std::string message);

std::uint64_t parse_id(const std::string& text);
// Throws std::invalid_argument, naming `what`, unless the text is UTF-8.
const std::string& utf8(const std::string& text, std::string_view what);

}  // namespace poold::ctl
