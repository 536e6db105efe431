#pragma once

#include <cstdio>
#include <string_view>
#include <system_error>

// The standard streams, in whatever state the parent left them: closed, non-blocking, full, or a
// pipe that nobody reads any more.
namespace poold::ctl {

// Call it first. From then on `stdout` and `stderr` wait where a write would block, and a write to
// `stderr` never fails, so that a message cannot change the exit status.
void set_up_standard_streams();

// A broken pipe on `stdout` normally ends the program by SIGPIPE, as with any filter. After this it
// is an error like the others, for a verb that has tasks to account for.
void survive_broken_pipe();

// For a task's bytes, which keep their order between the two streams. Standard output is buffered
// until flush_output(). These throw OutputError.
void write_output(std::string_view bytes);
void write_error_output(std::string_view bytes);
void flush_output();

struct OutputError : std::system_error {
  explicit OutputError(int number)
      : std::system_error(number, std::generic_category(), "cannot write the output") {}
};

// The errno of the first write to `stdout` that failed, or 0.
int output_failure();

// Of the terminal on `stderr`, in columns.
std::size_t terminal_width();

// Standard output as a stream that has a descriptor, which ncurses needs.
std::FILE* terminal_stream();

}  // namespace poold::ctl
