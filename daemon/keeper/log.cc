#include "keeper/log.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include "common/posix.h"
#include "common/text.h"
#include "keeper/log_sink.h"

namespace poold {
namespace {

using spdlog::details::log_msg;

// A pattern flag that prints what `render` makes of the message.
class Flag final : public spdlog::custom_flag_formatter {
 public:
  using Render = std::string (*)(const log_msg&);
  explicit Flag(Render render) : render_(render) {}

  void format(const log_msg& message, const std::tm&, spdlog::memory_buf_t& line) override {
    line.append(render_(message));
  }
  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<Flag>(render_);
  }

 private:
  Render render_;
};

std::string escaped_text(const log_msg& message) {
  return printable({message.payload.data(), message.payload.size()});
}

std::string syslog_priority(const log_msg& message) {
  if (message.level >= spdlog::level::err) return "3";
  return message.level == spdlog::level::warn ? "4" : "6";
}

bool stderr_is_journal() {
  struct stat stream {};
  return fstat(STDERR_FILENO, &stream) == 0 &&
         environment_or("JOURNAL_STREAM") == fmt::format("{}:{}", stream.st_dev, stream.st_ino);
}

}  // namespace

void set_up_log() {
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<Flag>('*', &escaped_text).add_flag<Flag>('_', &syslog_priority);
  formatter->set_pattern(stderr_is_journal() ? "<%_>%*" : "%Y-%m-%d %H:%M:%S.%e %l: %*");
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("poold", stderr_sink()));
  spdlog::set_formatter(std::move(formatter));
}

}  // namespace poold
