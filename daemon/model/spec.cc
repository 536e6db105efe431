#include "model/spec.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "api/values.h"

namespace poold::model {
namespace {

using google::protobuf::io::CodedOutputStream;

Spec::Options options_of(const v1::TaskSpec& message) {
  Spec::Options options;
  if (message.has_timeout()) options.timeout = to_duration(message.timeout());
  if (message.has_retry_backoff()) options.retry_backoff = to_duration(message.retry_backoff());
  if (message.has_retries()) options.retries = message.retries();
  if (message.has_output_limit()) options.output_limit = message.output_limit();
  return options;
}

bool has_shape(const v1::TaskSpec& message) {
  return !message.resources().empty() || !message.require().empty() ||
         message.command().memory_limit() > 0;
}

std::unique_ptr<const Shape> shape_of(const v1::TaskSpec& message) {
  if (!has_shape(message)) return nullptr;
  return std::make_unique<Shape>(Shape{checked_amounts(message.resources()),
                                       {message.require().begin(), message.require().end()},
                                       message.command().memory_limit() > 0});
}

// Maps are otherwise written in an order that differs from one message to the next.
std::string canonical_bytes(const google::protobuf::Message& message) {
  std::string bytes(message.ByteSizeLong(), '\0');
  google::protobuf::io::ArrayOutputStream sink(bytes.data(), static_cast<int>(bytes.size()));
  CodedOutputStream stream(&sink);
  stream.SetSerializationDeterministic(true);
  message.SerializeWithCachedSizes(&stream);
  stream.Trim();
  return bytes;
}

std::optional<std::string_view> handler_in(const v1::TaskSpec& message) {
  if (!message.has_call()) return {};
  return message.call().has_worker() ? kDescribedWorker : message.call().handler();
}

std::string take_surroundings(v1::TaskSpec& message) {
  const v1::Command& command = message.command();
  if (message.labels().empty() && command.cwd().empty() && command.env().empty() &&
      !has_shape(message)) {
    return {};
  }
  v1::TaskSpec taken;
  taken.mutable_resources()->swap(*message.mutable_resources());
  taken.mutable_require()->swap(*message.mutable_require());
  taken.mutable_labels()->swap(*message.mutable_labels());
  if (message.has_command()) {
    taken.mutable_command()->mutable_cwd()->swap(*message.mutable_command()->mutable_cwd());
    taken.mutable_command()->mutable_env()->swap(*message.mutable_command()->mutable_env());
  }
  return canonical_bytes(taken);
}

// The same object as for this thread's previous spec of that shape, if they agree.
std::shared_ptr<const Spec::Shared> take_shared(v1::TaskSpec& message, const Owner& owner) {
  constexpr std::size_t kRemembered = 509;
  constexpr std::size_t kLargestRemembered = 16 << 10;
  thread_local std::array<std::shared_ptr<const Spec::Shared>, 1 + kRemembered> recent;
  const bool has_labels = !message.labels().empty();
  const Spec::Options options = options_of(message);
  std::unique_ptr<const Shape> shape = shape_of(message);
  std::string surroundings = take_surroundings(message);
  const std::optional<std::string_view> handler = handler_in(message);
  std::string worker = message.call().has_worker() ? canonical_bytes(message.call().worker()) : "";
  std::shared_ptr<const Spec::Shared>& latest =
      recent[shape && surroundings.size() + worker.size() <= kLargestRemembered
                 ? 1 + std::hash<std::string>()(surroundings) % kRemembered
                 : 0];
  const bool agrees =
      latest && latest->pool == message.pool() && latest->owner == owner &&
      latest->handler == handler && latest->worker == worker && latest->options == options &&
      latest->surroundings == surroundings &&
      (shape && latest->shape ? *latest->shape == *shape : !shape && !latest->shape);
  if (!agrees) {
    latest = std::make_shared<Spec::Shared>(
        Spec::Shared{message.pool(), std::optional<std::string>(handler), owner, options,
                     has_labels, std::move(surroundings), std::move(shape), std::move(worker)});
  }
  message.clear_pool();
  return latest;
}

constexpr std::uint32_t tag_of(std::uint32_t field_number) {
  constexpr std::uint32_t kLengthDelimited = 2;
  return field_number << 3 | kLengthDelimited;
}

// The tag and length of a string or message field.
std::string field_header(std::uint32_t number, std::size_t size) {
  std::array<std::uint8_t, 10> header;
  std::uint8_t* end = CodedOutputStream::WriteTagToArray(tag_of(number), &header[0]);
  end = CodedOutputStream::WriteVarint32ToArray(size, end);
  return {&header[0], end};
}

// The payload of a call, or the private and bulky fields of a command as a message.
std::string take_data(v1::TaskSpec& message) {
  std::string data;
  if (message.has_call()) {
    data.swap(*message.mutable_call()->mutable_payload());
    message.clear_call();
    return data;
  }
  v1::Command& command = *message.mutable_command();
  if (!command.input().empty()) {
    data.swap(*command.mutable_input());
    data.insert(0, field_header(v1::Command::kInputFieldNumber, data.size()));
  }
  for (const v1::File& file : command.put()) {
    data += field_header(v1::Command::kPutFieldNumber, file.ByteSizeLong());
    file.AppendToString(&data);
  }
  command.clear_put();
  return data;
}

void append_field(std::string& bytes, std::uint32_t number, std::string_view value) {
  if (!value.empty()) (bytes += field_header(number, value.size())) += value;
}

// If the bytes begin with this field, removes it and returns its value.
std::string_view take_field(std::string_view& bytes, std::uint32_t number) {
  if (bytes.empty()) return {};
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  std::uint32_t size = 0;
  if (!input.ExpectTag(tag_of(number)) || !input.ReadVarint32(&size)) return {};
  const std::string_view value = bytes.substr(input.CurrentPosition(), size);
  bytes.remove_prefix(input.CurrentPosition() + size);
  return value;
}

}  // namespace

std::vector<std::uint64_t> dependencies_of(const v1::TaskSpec& spec) {
  std::vector<std::uint64_t> ids(spec.after().begin(), spec.after().end());
  ids.insert(ids.end(), spec.after_end().begin(), spec.after_end().end());
  return ids;
}

Spec Spec::pack(v1::TaskSpec& message, const Owner& owner) {
  Spec spec;
  spec.shared_ = take_shared(message, owner);
  std::string request_id;
  if (!message.request_id().empty()) request_id.swap(*message.mutable_request_id());
  const std::string data = take_data(message);
  spec.request_id_size_ = request_id.size();
  spec.data_size_ = data.size();
  char* const tail = spec.pack_rest(message, request_id.size() + data.size());
  std::ranges::copy(data, std::ranges::copy(request_id, tail).out);
  return spec;
}

Spec Spec::with(v1::TaskSpec& message) const {
  Spec spec;
  spec.shared_ = take_shared(message, owner());
  message.clear_request_id();
  take_data(message);
  spec.request_id_size_ = request_id_size_;
  spec.data_size_ = data_size_;
  spec.borrows_tail_ = true;
  const char* const address = tail();
  std::memcpy(spec.pack_rest(message, sizeof address), &address, sizeof address);
  return spec;
}

char* Spec::pack_rest(v1::TaskSpec& message, std::size_t tail_size) {
  std::string front;
  append_field(front, v1::TaskSpec::kKeyFieldNumber, message.key());
  append_field(front, v1::TaskSpec::kNameFieldNumber, message.name());
  message.clear_key();
  message.clear_name();
  has_dependencies_ = !message.after().empty() || !message.after_end().empty();
  rest_size_ = front.size() + message.ByteSizeLong();
  own_ = std::make_unique_for_overwrite<char[]>(rest_size_ + tail_size);
  if (rest_size_ > 0) {
    char* const others = std::ranges::copy(front, own_.get()).out;
    message.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(others));
  }
  return own_.get() + rest_size_;
}

std::string_view Spec::key() const {
  std::string_view fields = rest();
  return take_field(fields, v1::TaskSpec::kKeyFieldNumber);
}

std::string_view Spec::name() const {
  std::string_view fields = rest();
  take_field(fields, v1::TaskSpec::kKeyFieldNumber);
  return take_field(fields, v1::TaskSpec::kNameFieldNumber);
}

std::vector<std::uint64_t> Spec::dependencies() const {
  if (!has_dependencies_) return {};
  v1::TaskSpec message;
  message.ParseFromArray(own_.get(), static_cast<int>(rest_size_));
  return dependencies_of(message);
}

std::size_t Spec::size() const {
  return pool().size() + (is_call() ? handler().size() : 0) + shared_->surroundings.size() +
         shared_->worker.size() + rest_size_ + request_id_size_ + data_size_;
}

// To parse serialized messages one after the other is to merge them.
std::string Spec::serialized() const {
  constexpr std::size_t kRoomForHeaders = 32;
  std::string bytes;
  bytes.reserve(size() + kRoomForHeaders);
  bytes.append(rest()).append(shared_->surroundings);
  append_field(bytes, v1::TaskSpec::kPoolFieldNumber, pool());
  append_field(bytes, v1::TaskSpec::kRequestIdFieldNumber, request_id());

  std::string work;  // All of the Call or Command that comes before the data's bytes.
  if (has_worker()) {
    append_field(work, v1::Call::kWorkerFieldNumber, shared_->worker);
  } else if (is_call()) {
    append_field(work, v1::Call::kHandlerFieldNumber, handler());
  }
  if (is_call() && data_size_ > 0) work += field_header(v1::Call::kPayloadFieldNumber, data_size_);
  bytes +=
      field_header(is_call() ? v1::TaskSpec::kCallFieldNumber : v1::TaskSpec::kCommandFieldNumber,
                   work.size() + data_size_);
  bytes.append(work).append(data());
  return bytes;
}

void Spec::unpack(v1::TaskSpec& message, bool with_data) const {
  message.ParseFromArray(own_.get(), static_cast<int>(rest_size_));
  if (!shared_->surroundings.empty()) message.MergeFromString(shared_->surroundings);
  message.set_pool(pool());
  if (request_id_size_ > 0) message.set_request_id(std::string(request_id()));
  if (has_worker()) {
    message.mutable_call()->mutable_worker()->ParseFromString(shared_->worker);
  } else if (is_call()) {
    message.mutable_call()->set_handler(handler());
  }
  if (!with_data || data_size_ == 0) return;
  if (is_call()) {
    *message.mutable_call()->mutable_payload() = data();
    return;
  }
  google::protobuf::io::CodedInputStream fields(
      reinterpret_cast<const std::uint8_t*>(data().data()), static_cast<int>(data_size_));
  message.mutable_command()->MergeFromCodedStream(&fields);
}

}  // namespace poold::model
