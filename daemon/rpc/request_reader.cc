#include "rpc/request_reader.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <grpcpp/support/proto_buffer_reader.h>
#include <zlib.h>

#include <array>

#include "common/cleanup.h"
#include "common/units.h"
#include "model/refusal.h"
#include "rpc/request_size.h"

namespace poold::rpc {
namespace {

using google::protobuf::io::ArrayInputStream;

thread_local std::string latest_protobuf_complaint;

// `open` gives a new stream of the same bytes each time.
void parse_bytes(std::size_t size, const auto& open, google::protobuf::Message& message) {
  if (size > kMostValuesPerRequest) {
    auto bytes = open();
    check_value_count(bytes, *message.GetDescriptor());
  }
  latest_protobuf_complaint.clear();
  if (auto bytes = open(); message.ParseFromZeroCopyStream(&bytes)) return;
  model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "the request is not a valid {}. {}",
                message.GetTypeName(), latest_protobuf_complaint);
}

ArrayInputStream stream_of(const std::string& bytes) {
  return {bytes.data(), static_cast<int>(bytes.size())};
}

void inflate_blocks(const std::string& compressed, const auto& visit) {
  constexpr int kGzipOrDeflate = MAX_WBITS + 32;
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(compressed.data())),
                  .avail_in = static_cast<uInt>(compressed.size())};
  if (inflateInit2(&stream, kGzipOrDeflate) != Z_OK) throw std::bad_alloc();
  const Cleanup end([&] { inflateEnd(&stream); });
  std::array<char, 64 << 10> block;
  for (int result = compressed.empty() ? Z_STREAM_END : Z_OK; result != Z_STREAM_END;) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END)
      model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "the request cannot be decompressed");
    visit(std::string_view(block.data(), block.size() - stream.avail_out));
  }
}

v1::Error out_of_memory() {
  return model::make_error(v1::ERROR_REASON_AT_LIMIT, "the server has no memory for this request");
}

}  // namespace

void parse_request(const std::string& bytes, google::protobuf::Message& message) {
  parse_bytes(
      bytes.size(), [&] { return stream_of(bytes); }, message);
}

v1::Error oversized_request(std::size_t largest) {
  return model::make_error(
      v1::ERROR_REASON_TOO_LARGE,
      fmt::format("the request is larger than {}, which is far above limits.max_payload_bytes",
                  format_size(largest)));
}

v1::Error stalled_request() {
  return model::make_error(v1::ERROR_REASON_AT_LIMIT,
                           "the request stalled while others were waiting for its memory");
}

void capture_protobuf_log() {
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& text) {
        latest_protobuf_complaint = text.substr(0, text.find(" when "));
      });
}

void RequestReader::take_delivery() {
  if (is_closed_) return delivered_.Clear();
  const std::optional<PieceHeader> header = header_of_piece(delivered_);
  try {
    if (header) take_piece(*header);
  } catch (const model::Refusal& refusal) {
    fail(refusal.error());
  } catch (const std::bad_alloc&) {
    fail(out_of_memory());
  }
  if (!is_partial()) return source_.on_request();
  if (reservation_) {
    reservation_->note_progress();
    return source_.read_piece();
  }
  reservation_.emplace(
      budget_, size_, [this] { source_.read_piece(); },
      [this] {
        const bool is_awaited = is_partial();
        fail(stalled_request());
        if (is_awaited) source_.on_request();
      });
}

void RequestReader::take_piece(PieceHeader header) {
  if (header.kind != PieceHeader::Kind::kContinuation) {
    require_within_limit(header.remaining);
    kind_ = header.kind;
    size_ = header.remaining;
  } else if (reservation_) {
    assembled_.reserve(size_);
  } else {
    model::refuse(v1::ERROR_REASON_INVALID_REQUEST,
                  "the request has an unknown flag in its header");
  }
  append_piece(delivered_, assembled_);
  delivered_.Clear();
}

void RequestReader::require_within_limit(std::size_t bytes) {
  if (bytes <= largest_) return;
  was_oversized_ = true;
  throw model::Refusal(oversized_request(largest_));
}

// The first pass keeps nothing, so a message that inflates beyond the limit costs no memory.
std::string RequestReader::inflate(const std::string& compressed) {
  std::size_t total = 0;
  inflate_blocks(compressed,
                 [&](std::string_view block) { require_within_limit(total += block.size()); });
  std::string bytes;
  bytes.reserve(total);
  inflate_blocks(compressed, [&](std::string_view block) { bytes += block; });
  return bytes;
}

void RequestReader::parse(google::protobuf::Message& message) {
  if (failure_) throw model::Refusal(*failure_);
  if (!kind_) {
    parse_bytes(
        delivered_.Length(), [this] { return grpc::ProtoBufferReader(&delivered_); }, message);
    return delivered_.Clear();
  }
  std::string bytes = std::exchange(assembled_, {});
  size_ = 0;
  reservation_.reset();  // Its next holder gets no byte before this function has returned.
  try {
    if (std::exchange(kind_, std::nullopt) == PieceHeader::Kind::kCompressed)
      bytes = inflate(bytes);
    parse_request(bytes, message);
  } catch (const std::bad_alloc&) {
    throw model::Refusal(out_of_memory());
  }
}

void RequestReader::fail(v1::Error error) {
  failure_ = std::move(error);
  close();
}

void RequestReader::close() {
  is_closed_ = true;
  size_ = 0;
  std::string().swap(assembled_);
  reservation_.reset();
}

}  // namespace poold::rpc
