#pragma once

#include <optional>
#include <string>

#include "fleet/protocol.pb.h"

// Batches of orders and reports travel in pieces, so that heartbeats can pass a large one.
namespace poold::fleet {

// With its envelope, a piece stays below rpc::kLargestWholeMessage. A batch takes further items
// until it is this large.
inline constexpr std::size_t kPieceBytes = 60 << 10;

class Splitter {
 public:
  bool is_empty() const { return bytes_.empty(); }
  // Only while it is empty.
  void put(const google::protobuf::MessageLite& batch) { bytes_ = batch.SerializeAsString(); }
  // Only while it is not.
  void take(wire::Piece& piece);

 private:
  std::string bytes_;
  std::size_t taken_ = 0;
};

class Joiner {
 public:
  // Returns the serialized batch if this piece completes it.
  std::optional<std::string> add(wire::Piece& piece);
  std::size_t size() const { return bytes_.size(); }

 private:
  std::string bytes_;
};

}  // namespace poold::fleet
