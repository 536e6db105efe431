#include "service/schedules.h"

#include "config/schedule_rules.h"
#include "engine/lifecycle.h"
#include "engine/schedule_runs.h"
#include "engine/schedules.h"
#include "model/refusal.h"
#include "service/driver.h"

namespace poold::service {
namespace {

using engine::Schedule;
using engine::State;

const std::string& pool_of(const Schedule& schedule) { return schedule.spec().task().pool(); }

Schedule& visible_schedule(State& state, const Caller& caller, const std::string& name) {
  const auto found = state.schedules.by_name.find(name);
  if (found == state.schedules.by_name.end()) {
    model::refuse(v1::ERROR_REASON_NOT_FOUND, "there is no schedule named '{}'", name);
  }
  // An owner whose pool has been closed to them can still see why it is refused, and delete it.
  if (found->second.record.owner() != caller.owner) caller.require_pool(pool_of(found->second));
  return found->second;
}

bool controls(const Caller& caller, const Schedule& schedule) {
  return schedule.record.owner() == caller.owner ||
         caller.controls(schedule.record.owner(), pool_of(schedule));
}

Schedule& own_schedule(State& state, const Caller& caller, const std::string& name) {
  Schedule& schedule = visible_schedule(state, caller, name);
  if (controls(caller, schedule)) return schedule;
  model::refuse(v1::ERROR_REASON_NOT_PERMITTED, "schedule {} belongs to someone else", name);
}

void remove_private_parts(v1::TaskSpec& task) {
  model::remove_env(task);
  if (task.has_call()) return task.mutable_call()->clear_payload();
  v1::Command& command = *task.mutable_command();
  command.clear_input();
  for (v1::File& file : *command.mutable_put()) file.clear_data();
}

v1::Schedule view_of(const State& state, const Schedule& schedule, bool is_whole = false) {
  v1::Schedule view = schedule.record.schedule();
  if (!is_whole) remove_private_parts(*view.mutable_spec()->mutable_task());
  view.set_reason(engine::why_stopped(state, schedule));
  if (view.reason().empty()) return view;
  view.set_state(v1::SCHEDULE_STATE_STOPPED);
  view.clear_next_time();
  return view;
}

// After "schedule NAME". Empty if all is well.
std::string trouble_of(const State& state, const Schedule& schedule) {
  const v1::Schedule& view = schedule.record.schedule();
  if (!view.from_file() && state.settings->schedules.contains(view.name())) {
    return "was made through the API, so the file's schedule of that name is not in force";
  }
  if (view.state() == v1::SCHEDULE_STATE_PAUSED) return {};
  if (std::string why = engine::why_stopped(state, schedule); !why.empty()) {
    return "is stopped: " + why;
  }
  if (const auto pool = state.pools.find(pool_of(schedule));
      pool == state.pools.end() || pool->second.dormant) {
    return fmt::format("cannot run: there is no pool named '{}'", pool_of(schedule));
  }
  return schedule.record.was_refused() ? "did not run at its last tick; " + view.last_outcome()
                                       : "";
}

}  // namespace

v1::Schedule Schedules::create(const Caller& caller, const std::string& name,
                               v1::ScheduleSpec spec) {
  config::complete_schedule(name, spec);
  const auto settings = driver_.read([](const State& state) { return state.settings; });
  config::complete_pool(*settings, *spec.mutable_task());
  const config::ScheduleSettings wanted{spec, cron::Timetable(spec.cron(), spec.time_zone())};
  if (spec.task().has_command() && !settings->node.no_work) node_.check(spec.task().command());
  return driver_.ask([&](State& state) {
    return view_of(state, engine::create_schedule(state, caller, name, wanted));
  });
}

v1::Schedule Schedules::get(const Caller& caller, const std::string& name) {
  return driver_.ask([&](State& state) {
    const Schedule& schedule = visible_schedule(state, caller, name);
    return view_of(state, schedule, /*is_whole=*/controls(caller, schedule));
  });
}

v1::ListSchedulesResponse Schedules::list(const Caller& caller,
                                          const v1::ListSchedulesRequest& request) {
  constexpr std::size_t kBytesInPage = 1 << 20;
  return driver_.ask([&](const State& state) {
    const auto& all = state.schedules.by_name;
    v1::ListSchedulesResponse page;
    std::size_t bytes = 0;
    for (auto next = all.upper_bound(request.page_token()); next != all.end(); ++next) {
      if (!is_listed_for(caller, next->second)) continue;
      if (bytes > kBytesInPage ||
          std::cmp_equal(page.schedules_size(), page_size(request.page_size()))) {
        page.set_next_page_token(page.schedules().rbegin()->name());
        break;
      }
      *page.add_schedules() = view_of(state, next->second);
      bytes += next->second.record.ByteSizeLong();
    }
    return page;
  });
}

v1::Schedule Schedules::set_paused(const Caller& caller, const std::string& name, bool is_paused) {
  return driver_.ask([&](State& state) {
    Schedule& schedule = own_schedule(state, caller, name);
    engine::set_paused(state, schedule, is_paused);
    return view_of(state, schedule);
  });
}

void Schedules::remove(const Caller& caller, const std::string& name) {
  driver_.change(
      [&](State& state) { engine::delete_schedule(state, own_schedule(state, caller, name)); });
}

Snapshot Schedules::run(const Caller& caller, const std::string& name, const MailboxPtr& mailbox) {
  return driver_.ask([&](State& state) {
    Schedule& schedule = own_schedule(state, caller, name);
    if (const engine::TaskPtr task = engine::run_schedule(state, schedule)) return Snapshot(*task);
    engine::watch(state, *engine::unfinished_run(state, schedule), mailbox);
    return Snapshot();
  });
}

bool Schedules::was_withdrawn(const Snapshot& run) {
  return driver_.read([&](const State&) -> bool { return run.live()->withdrawn; });
}

std::vector<std::string> Schedules::warnings(const Caller& caller) {
  constexpr std::size_t kMostNamed = 10;
  std::vector<std::string> warnings;
  std::size_t count = 0;
  driver_.inspect([&](const State& state) {
    for (const auto& [name, schedule] : state.schedules.by_name) {
      const std::string trouble =
          is_listed_for(caller, schedule) ? trouble_of(state, schedule) : "";
      if (trouble.empty() || ++count > kMostNamed) continue;
      warnings.push_back(fmt::format("schedule {} {}", name, trouble));
    }
  });
  if (count > kMostNamed) {
    warnings.push_back(
        fmt::format("{} schedules are in trouble in all; see 'poolctl schedule list'", count));
  }
  return warnings;
}

void load_schedules(State& state, store::Store& store) {
  for (const auto& [name, bytes] : store.records(store::RecordKind::kToken)) {
    engine::note_token(state, name, bytes);
  }
  for (const auto& [name, bytes] : store.records(store::RecordKind::kSchedule)) {
    Schedule schedule;
    if (!schedule.record.ParseFromString(bytes) || schedule.name() != name) {
      throw store::unreadable("schedule " + name);
    }
    try {
      schedule.timetable.emplace(schedule.spec().cron(), schedule.spec().time_zone());
    } catch (const std::invalid_argument& error) {  // This machine may lack its zone.
      schedule.why_no_timetable = error.what();
    }
    engine::restore_schedule(state, std::move(schedule));
  }
}

}  // namespace poold::service
