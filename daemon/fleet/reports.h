#pragma once

#include "fleet/wire.h"
#include "model/remote.h"
#include "output/reader.h"

// A node's reports, onto the wire and off it. The server checks every field before it uses one.
namespace poold::fleet {

bool has_oversized_result(const wire::Ended& message, const config::Limits& limits);

// Empties `ended`.
void write_end(model::AttemptId id, model::report::Ended& ended, wire::Ended& message);
// An end that no honest node would report becomes a failure that says so. Empties `message`.
model::RemoteReport checked_end(wire::Ended& message, const config::Limits& limits);
model::RemoteReport checked_progress(const wire::Progressed& message);
model::RemoteReport checked_rolled(const wire::Rolled& message);
// Throws a Refusal.
model::RemoteReport checked_ready(const wire::Ready& message);

// Part of an attempt's output.
struct Excerpt {
  std::uint64_t size = 0;   // Of all the output so far.
  std::uint64_t start = 0;  // Of the frames.
  std::uint64_t end = 0;
  std::string frames;
  std::string failure;  // If there is one, the rest is empty.

  // For a reader who was at `offset`.
  output::Excerpt as_read_from(std::uint64_t offset) const;
};

// An excerpt that does not answer the read becomes a failure. Any other makes progress if the
// read's offset is below its size. Empties `message`.
Excerpt checked_excerpt(wire::Excerpt& message, const wire::Read& read);

}  // namespace poold::fleet
