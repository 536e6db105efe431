#include "fleet/pieces.h"

#include <utility>

namespace poold::fleet {

void Splitter::take(wire::Piece& piece) {
  piece.mutable_data()->assign(bytes_, taken_, kPieceBytes);
  taken_ += piece.data().size();
  piece.set_has_more(taken_ < bytes_.size());
  if (piece.has_more()) return;
  std::string().swap(bytes_);
  taken_ = 0;
}

std::optional<std::string> Joiner::add(wire::Piece& piece) {
  if (bytes_.empty()) {
    bytes_.swap(*piece.mutable_data());
  } else {
    bytes_ += piece.data();
  }
  if (piece.has_more()) return std::nullopt;
  return std::exchange(bytes_, {});
}

}  // namespace poold::fleet
