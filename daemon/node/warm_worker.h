#pragma once

#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <memory>

#include "model/assignment.h"
#include "node/devices.h"
#include "node/keeper_link.h"
#include "node/worker_protocol.h"

namespace poold::node {

// One long-lived worker process, and the protocol on its channel. For the node's thread.
class WarmWorker : public std::enable_shared_from_this<WarmWorker> {
 public:
  // None is called from inside a method that the owner has called, nor after `lost` or dismiss().
  struct Events {
    std::function<void()> ready;
    std::function<void(std::string_view)> printed;
    // At most ten times a second, with the latest value, and only during a call.
    std::function<void(v1::CallProgress)> progressed;
    std::function<void(WorkerAnswer)> answered;
    // It is of no more use, and is being stopped. `never_read` is about the call that it has.
    std::function<void(const std::string& why, bool never_read)> lost;
  };

  WarmWorker(asio::io_context& io, KeeperLink& keeper, Devices& devices, Events events);

  // Its owner claims devices under this id, and it releases them once it is gone.
  keeper::ProcessId id() const { return id_; }

  // Throws std::system_error.
  void start(keeper::Spawn request, Duration start_timeout);
  void call(model::AttemptId attempt, std::string_view payload, std::uint64_t largest_result);
  // SIGTERM, so that its clean-up can run, then SIGKILL. `lost` comes once it is gone.
  void terminate();
  // Closes its channel and stops it, without waiting.
  void dismiss();

 private:
  template <class Object, class Wait>
  void when(Object& object, Wait wait, void (WarmWorker::*action)());
  void send_rest();
  void on_readable();
  // False if there is nothing more to read for now.
  bool receive();
  void take_frames();
  void on_greeting(const WorkerFrame& frame);
  void on_frame(WorkerFrame frame);
  void pass_progress_on();
  void on_output();
  bool copy_output();
  void on_exit(const keeper::Exit& exit);
  void lose_after(Duration delay, std::string why);
  void lose(const std::string& why);

  KeeperLink& keeper_;
  Devices& devices_;
  const keeper::ProcessId id_;
  const Events events_;
  asio::posix::stream_descriptor channel_;
  asio::posix::stream_descriptor output_;
  asio::steady_timer deadline_;
  asio::steady_timer progress_pause_;

  std::string received_;
  std::string request_;
  std::size_t sent_ = 0;
  std::uint64_t task_ = 0;  // Zero between calls.
  std::uint64_t largest_result_ = 0;
  std::uint64_t version_ = 0;  // Of the protocol. Zero until it is ready.
  std::optional<std::string> details_;
  std::optional<v1::CallProgress> progress_;  // Held back until the pause is over.
  bool is_progress_paused_ = false;
  bool left_bytes_unread_ = false;
  bool is_closed_ = false;       // By the worker.
  bool is_terminating_ = false;  // What it says no longer counts.
  bool is_dismissed_ = false;
};

}  // namespace poold::node
