#include "node/programs.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <array>

#include "common/text.h"
#include "node/launch.h"

namespace poold::node {
namespace {

constexpr Duration kProgramLinger = std::chrono::seconds(1);

// Reads a pipe, and keeps only the end.
class OutputTail : public std::enable_shared_from_this<OutputTail> {
 public:
  OutputTail(asio::io_context& io, Fd pipe) : pipe_(io, pipe.release()) {}

  void follow() {
    pipe_.async_wait(asio::posix::descriptor_base::wait_read,
                     [self = shared_from_this()](const asio::error_code& closed) {
                       if (!closed && self->pipe_.is_open() && self->read_pipe()) self->follow();
                     });
  }

  // Closes the pipe.
  std::string take_last_line() {
    read_pipe();
    pipe_.close();
    absl::StripTrailingAsciiWhitespace(&tail_);
    return as_message(tail_.substr(tail_.rfind('\n') + 1));
  }

 private:
  // False at the end. One read empties the pipe.
  bool read_pipe() {
    constexpr std::size_t kKept = 300;
    std::array<char, 65536> bytes;
    const ssize_t size = read(pipe_.native_handle(), bytes.data(), bytes.size());
    if (size > 0) tail_.append(bytes.data(), size);
    if (tail_.size() > kKept) tail_.erase(0, tail_.size() - kKept);
    return size != 0;
  }

  asio::posix::stream_descriptor pipe_;
  std::string tail_;
};

keeper::Spawn request_for_program(Program& program, const Account& account) {
  keeper::Spawn request;
  request.mutable_argv()->Assign(program.argv.begin(), program.argv.end());
  add_basic_variables(account, program.env);
  for (const auto& [name, value] : program.env) request.add_env(fmt::format("{}={}", name, value));
  request.set_cwd(program.cwd);
  request.set_input(std::move(program.input));
  request.set_timeout_ns(program.timeout.count());
  request.set_kill_grace_ns(program.kill_grace.count());
  request.set_linger_ns(kProgramLinger.count());
  return request;
}

std::string failure_of(const keeper::Exit& exit, Duration timeout) {
  if (exit.stop_cause() == keeper::STOP_CAUSE_TIMEOUT) {
    return "timed out after " + format_duration(timeout);
  }
  return has_succeeded(exit) ? "" : as_message(describe(exit));
}

}  // namespace

void Programs::run(Program program) {
  accounts_.find({}, [this, program = std::move(program)](const Account& account) mutable {
    try {
      spawn(program, account);
    } catch (const std::system_error& error) {
      program.on_end(error.what(), {});
    }
  });
}

void Programs::spawn(Program& program, const Account& account) {
  FdPair output = make_pipe();
  std::vector<Fd> descriptors;
  descriptors.push_back(open_file("/dev/null", O_RDWR));  // In place of a worker's channel.
  descriptors.push_back(std::move(output.theirs));
  const auto tail = std::make_shared<OutputTail>(io_, std::move(output.ours));
  tail->follow();

  keeper::Spawn request = request_for_program(program, account);
  const keeper::ProcessId id = next_worker_id();
  id.copy_to(request.mutable_key());
  const auto on_exit = [this, id, tail, timeout = program.timeout,
                        on_end = std::move(program.on_end)](const keeper::Exit& exit) {
    on_end(failure_of(exit, timeout), tail->take_last_line());
    keeper_.release(id, [] {});
  };
  keeper_.spawn(std::move(request), on_exit, std::move(descriptors));
}

}  // namespace poold::node
