#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <string>

// How poolctl ends: when it is done, at a deadline, or on a signal.
namespace poold::ctl {

// From now on, SIGINT and SIGTERM call `handle` on a thread of its own, with how many there have
// been. Call it before any other thread starts.
void on_interrupt(std::function<void(int count)> handle);
// Keeps those signals pending for a later on_interrupt(), while what it must undo is being made.
sigset_t hold_interrupts();

// Skips the destructors: gRPC's take longer than most verbs do.
[[noreturn]] void leave(int status);
// Ends the program then, whatever it is waiting for.
void leave_at(std::chrono::steady_clock::time_point deadline, int status, std::string message);

}  // namespace poold::ctl
