#pragma once

#include "config/settings.h"
#include "poold/v1/schedule_service.pb.h"

// What holds for a schedule, whether it comes from the file or the API.
namespace poold::config {

inline constexpr std::size_t kMostSchedules = 1000;
// For an owner who is not an admin.
inline constexpr std::size_t kMostSchedulesOfOne = 100;
// Each tick writes the whole schedule again.
inline constexpr std::size_t kLargestScheduledTask = 128 << 10;

// Fills in the defaults but the pool, and the label that its runs get. Throws std::invalid_argument
// for what a task may have only once, and for one that is too large.
void complete_schedule(const std::string& name, v1::ScheduleSpec& spec);
// Gives the task a pool if it names none.
void complete_pool(const Settings& settings, v1::TaskSpec& task);

}  // namespace poold::config
