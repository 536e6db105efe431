#pragma once

#include <array>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>
#include <memory>

#include "common/cleanup.h"
#include "keeper/channel.h"
#include "keeper/context.h"
#include "output/writer.h"

namespace poold::keeper {

// Collects one command's output from its pipes. A small log stays in memory. Whatever touches the
// disk is done in the background, and a slow disk makes only this command wait, on its full pipe.
class Capture : public std::enable_shared_from_this<Capture> {
 public:
  // `on_failure` is called if the output cannot be written. What follows is then discarded.
  Capture(Context& context, ProcessId id, std::uint64_t limit,
          std::function<void(const std::string&)> on_failure);

  // Returns the writing ends of standard output and error. Throws std::system_error.
  std::array<Fd, 2> open_pipes();
  // Starts reading as output arrives. A command that ends before this costs no wake-up.
  void watch();
  // Whether every writer has closed its pipe.
  bool has_reached_end();
  void peek(const Peek& request);

  // Reads what is left, closes the pipes, and calls `done` once all of it is written.
  void finish(std::function<void(const output::Writer&)> done);
  // The exit has been stored, and a small log with it, so that needs no files any more.
  void release();

 private:
  struct Pipe {
    output::Stream stream;
    Fd unwatched;
    std::optional<asio::posix::stream_descriptor> watched;
    bool is_paused = false;
    Cleanup counted_as_high;

    int fd() { return watched ? watched->native_handle() : unwatched.get(); }
    void close();
  };

  void move_to_high_descriptor(Pipe& pipe);
  void await(Pipe& pipe);
  // Bytes read; zero at the end; negative if there is nothing yet.
  ssize_t collect(Pipe& pipe);
  void drain();

  void write_pending();
  void on_written(const std::string& failure);
  void sync_soon();
  void answer_peek();

  Context& context_;
  const ProcessId id_;
  const std::function<void(const std::string&)> on_failure_;
  std::array<Pipe, 2> pipes_{{{output::Stream::kStdout}, {output::Stream::kStderr}}};

  output::Writer writer_;  // Only the `writing` thread touches it while is_writing_.
  bool is_writing_ = false;
  std::string pending_;  // Frames that have yet to go to the writer.
  bool has_output_ = false;
  bool must_persist_ = false;
  bool has_failed_ = false;
  asio::steady_timer persist_timer_;

  asio::steady_timer sync_timer_;
  bool is_syncing_ = false;  // Or waiting to.
  std::uint64_t written_size_ = 0;
  std::uint64_t synced_size_ = 0;

  std::optional<std::uint64_t> peek_wants_size_;  // The least that is worth an answer.
  std::function<void(const output::Writer&)> on_finished_;
  bool is_finished_ = false;
};

}  // namespace poold::keeper
