#pragma once

#include <google/protobuf/duration.pb.h>
#include <google/protobuf/timestamp.pb.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/units.h"
#include "poold/v1/task.pb.h"

// Between the API's values and the language's, for both programs.
namespace poold {

// What the daemon and poolctl say of an attempt with `leftovers_killed`, after "had".
inline constexpr std::string_view kLeftoversKilled =
    "leftover processes, which were killed; 'wait' for them or raise --linger, and use --bash for "
    "syntax such as &>";

// Clamped, so that no input overflows. is_valid() tells whether that changed anything.
inline Duration to_duration(const google::protobuf::Duration& duration) {
  constexpr std::int64_t kMostSeconds = kLongestDuration / std::chrono::seconds(1);
  return std::chrono::seconds(std::clamp(duration.seconds(), -kMostSeconds, kMostSeconds)) +
         Duration(duration.nanos());
}

inline bool is_valid(const google::protobuf::Duration& duration) {
  return duration.seconds() >= 0 && duration.nanos() >= 0 && duration.nanos() < 1'000'000'000 &&
         duration.seconds() <= kLongestDuration / std::chrono::seconds(1);
}

// Up to the end of 2199, so that nanoseconds since the epoch fit in 64 bits with room to spare.
inline bool is_valid(const google::protobuf::Timestamp& time) {
  constexpr std::int64_t kYear2200 = 7'258'118'400;
  return time.seconds() >= 0 && time.seconds() < kYear2200 && time.nanos() >= 0 &&
         time.nanos() < 1'000'000'000;
}

// For one that is valid.
inline Duration since_epoch(const google::protobuf::Timestamp& time) {
  return std::chrono::seconds(time.seconds()) + Duration(time.nanos());
}

// Sets a Duration, or a Timestamp from the time since the epoch.
template <class Message>
void set_time(Message* message, Duration time) {
  message->set_seconds(time / std::chrono::seconds(1));
  message->set_nanos(static_cast<std::int32_t>((time % std::chrono::seconds(1)).count()));
}

// Nanoseconds since the epoch. For records only: deadlines use the steady clock.
inline std::int64_t wall_clock_now() {
  return Duration(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline bool is_final(v1::TaskState state) { return state >= v1::TASK_STATE_SUCCEEDED; }

// "timed_out" for TASK_STATE_TIMED_OUT.
std::string enum_word(const google::protobuf::EnumDescriptor& type, int value);
// The reverse, in any letter case and with '-' for '_'. Throws std::invalid_argument.
int parse_enum_word(const google::protobuf::EnumDescriptor& type, std::string_view word);

template <class Enum>
std::string word_for(Enum value) {
  return enum_word(*google::protobuf::GetEnumDescriptor<Enum>(), value);
}

template <class Enum>
Enum parse_word(std::string_view word) {
  return static_cast<Enum>(parse_enum_word(*google::protobuf::GetEnumDescriptor<Enum>(), word));
}

// Where a failed call's v1::Error travels.
inline constexpr const char* kErrorKey = "poold-error-bin";
inline constexpr const char* kErrorReasonKey = "poold-error-reason";

// The most ids or specs in one request.
inline constexpr int kMostItemsPerRequest = 10'000;

}  // namespace poold
