#pragma once

#include "output/segments.h"

namespace poold::output {

// Writes a copy of another machine's log, a segment at a time, and keeps it within what a Writer
// with this limit could have kept. Not thread-safe. The functions block and throw as Segments do.
class Copy {
 public:
  // `source` tells the log from any other that `target` may hold part of.
  Copy(std::shared_ptr<Segments> target, std::uint64_t limit, std::string source)
      : target_(std::move(target)), limit_(limit), source_(std::move(source)) {}

  // Takes up an unfinished copy of the same log, and removes all else.
  void resume() { extent_ = target_->resume(source_); }
  // The frames must be whole, and start at end() or later. False if they are past the limit.
  bool append(std::uint64_t start, std::string_view frames);
  // Makes it survive a power cut, and returns the bytes that it takes.
  std::uint64_t finish() const { return target_->finish(); }

  std::uint64_t end() const { return extent_.end; }

 private:
  const std::shared_ptr<Segments> target_;
  const std::uint64_t limit_;
  const std::string source_;
  Segments::Extent extent_;
};

}  // namespace poold::output
