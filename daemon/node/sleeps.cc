#include "node/sleeps.h"

#include <absl/strings/ascii.h>

namespace poold::node {

void Sleeps::start(const model::Assignment& assignment) {
  const model::AttemptId id = assignment.id;
  Sleep& sleep =
      sleeps_.emplace(id, Sleep{assignment, model::Clock::now(), asio::steady_timer(io_)})
          .first->second;
  if (auto failure = begun_log_.add(assignment)) return end(id, *failure, {});
  try {
    std::string text(assignment.spec->data());
    absl::StripAsciiWhitespace(&text);
    sleep.timer.expires_at(sleep.start + parse_duration(text));
  } catch (const std::invalid_argument& error) {
    return end(id, model::Outcome::failure(error.what()), {});
  }
  sleep.timer.async_wait([this, id](const asio::error_code& cancelled) {
    if (!cancelled) end(id, model::Outcome::success(), {});
  });
}

void Sleeps::stop(model::AttemptId id, model::StopCause cause) {
  end(id, model::Outcome::success(), cause);
}

void Sleeps::end(model::AttemptId id, model::Outcome outcome, model::StopCause stopped_by) {
  const auto entry = sleeps_.extract(id);
  if (!entry) return;
  const model::Time now = model::Clock::now();
  outcome.run_time = now - entry.mapped().start;
  on_end_(entry.mapped().assignment,
          {.task = id.task, .time = now, .outcome = std::move(outcome), .stopped_by = stopped_by});
}

}  // namespace poold::node
