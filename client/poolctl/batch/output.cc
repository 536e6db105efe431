#include "poolctl/batch/output.h"

#include <array>
#include <nlohmann/json.hpp>

#include "api/json.h"
#include "poolctl/batch/template.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/streams.h"
#include "poolctl/task_output.h"

namespace poold::ctl {
namespace {

constexpr std::uint64_t kBytesSearchedForLastLine = 64 << 10;
constexpr std::size_t kLongestLastLine = 1000;

bool has_output_to_fetch(const v1::TaskResult& result) {
  return result.output_bytes() > 0 && result.output().empty();
}

// From the result itself if it has all of the output, and else from `offset` on. Returns how many
// bytes were not kept.
std::uint64_t for_each_chunk(Session& session, const v1::TaskResult& result, std::uint64_t offset,
                             const std::function<void(bool is_error, std::string_view)>& visit) {
  const auto visit_all = [&](const auto& chunks) {
    for (const v1::OutputChunk& chunk : chunks)
      visit(chunk.stream() == v1::OUTPUT_STREAM_STDERR, chunk.data());
  };
  visit_all(result.output());
  std::uint64_t missing = 0;
  if (has_output_to_fetch(result)) {
    v1::ReadOutputRequest request;
    request.set_id(result.id());
    request.set_offset(offset);
    session.daemon().read_output(request, [&](const v1::ReadOutputResponse& response) {
      missing += response.missing_bytes();
      visit_all(response.chunks());
    });
  }
  return missing;
}

// A progress bar ends its lines with a carriage return.
std::string_view last_line_in(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  return text.substr(text.find_last_of("\r\n") + 1);
}

}  // namespace

void print_output(Session& session, const v1::TaskResult& result) {
  if (has_output_to_fetch(result)) {
    v1::ReadOutputRequest request;
    request.set_id(result.id());
    relay_output(session, request);
  } else {
    write_chunks(result.output());
    write_output(answer_of(result));
  }
}

void print_tagged_output(Session& session, const v1::TaskResult& result, const std::string& tag) {
  const std::string prefix = printable(tag) + '\t';
  std::array<bool, 2> is_within_line{};  // For each stream.
  const auto print = [&](bool is_error, std::string_view bytes) {
    std::string tagged;
    for (const char byte : bytes) {
      if (!std::exchange(is_within_line[is_error], byte != '\n')) tagged += prefix;
      tagged += byte;
    }
    (is_error ? write_error_output : write_output)(tagged);
  };
  const auto end_lines = [&] {
    for (const bool is_error : {false, true}) {
      if (is_within_line[is_error]) print(is_error, "\n");
    }
  };
  const std::uint64_t missing = for_each_chunk(session, result, 0, print);
  end_lines();
  print(/*is_error=*/false, answer_of(result));
  end_lines();
  if (missing > 0)
    warn("{} bytes of the output of {} were dropped, as by the output limit", missing, tag);
}

void print_result_json(const v1::TaskResult& result, const BatchItem& item,
                       std::span<const std::string> names) {
  std::string line = json_of(result);
  line.pop_back();  // Its closing brace.
  line += R"(,"item":)" +
          nlohmann::json(item.text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  if (!names.empty()) line += R"(,"parameters":)" + parameters_as_json(names, item);
  write_output(line += "}\n");
}

std::string last_line_of(Session& session, const v1::TaskResult& result) {
  std::string output;
  std::string errors;
  const std::uint64_t offset =
      result.output_bytes() - std::min(result.output_bytes(), kBytesSearchedForLastLine);
  for_each_chunk(session, result, offset, [&](bool is_error, std::string_view bytes) {
    (is_error ? errors : output) += bytes;
  });
  if (result.state() != v1::TASK_STATE_SUCCEEDED) output.swap(errors);
  for (const std::string_view text :
       std::initializer_list<std::string_view>{answer_of(result), output, errors}) {
    if (const std::string_view line = last_line_in(text); !line.empty())
      return shortened(as_message(line), kLongestLastLine);
  }
  return {};
}

}  // namespace poold::ctl
