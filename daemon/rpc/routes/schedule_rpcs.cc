#include "api/values.h"
#include "cron/timetable.h"
#include "poold/v1/schedule_service.pb.h"
#include "rpc/routes.h"

namespace poold::rpc {
namespace {

Co<v1::CreateScheduleResponse> create_schedule(Call& call, v1::CreateScheduleRequest& request) {
  v1::CreateScheduleResponse response;
  co_await call.blocking([&] {
    *response.mutable_schedule() = call.service.schedules().create(
        *call.caller, request.name(), std::move(*request.mutable_spec()));
  });
  call.log_action("created schedule " + request.name());
  co_await call.require_stored();
  co_return response;
}

Co<v1::GetScheduleResponse> get_schedule(Call& call, v1::GetScheduleRequest& request) {
  v1::GetScheduleResponse response;
  *response.mutable_schedule() = call.service.schedules().get(*call.caller, request.name());
  co_return response;
}

Co<v1::ListSchedulesResponse> list_schedules(Call& call, v1::ListSchedulesRequest& request) {
  co_return call.service.schedules().list(*call.caller, request);
}

Co<v1::Schedule> set_schedule_paused(Call& call, const std::string& name, bool is_paused) {
  v1::Schedule schedule = call.service.schedules().set_paused(*call.caller, name, is_paused);
  call.log_action(fmt::format("{} schedule {}", is_paused ? "paused" : "resumed", name));
  co_await call.require_stored();
  co_return schedule;
}

Co<v1::PauseScheduleResponse> pause_schedule(Call& call, v1::PauseScheduleRequest& request) {
  v1::Schedule schedule = co_await set_schedule_paused(call, request.name(), /*is_paused=*/true);
  v1::PauseScheduleResponse response;
  *response.mutable_schedule() = std::move(schedule);
  co_return response;
}

Co<v1::ResumeScheduleResponse> resume_schedule(Call& call, v1::ResumeScheduleRequest& request) {
  v1::Schedule schedule = co_await set_schedule_paused(call, request.name(), /*is_paused=*/false);
  v1::ResumeScheduleResponse response;
  *response.mutable_schedule() = std::move(schedule);
  co_return response;
}

Co<v1::RunScheduleResponse> run_schedule(Call& call, v1::RunScheduleRequest& request) {
  service::Schedules& schedules = call.service.schedules();
  service::Snapshot task = schedules.run(*call.caller, request.name(), call.mailbox());
  while (!task) {
    while (!call.mailbox()->has_news()) co_await call.next_event();
    service::Mailbox::News end_of_last_run;
    call.take_news(end_of_last_run);
    task = schedules.run(*call.caller, request.name(), call.mailbox());
  }
  const std::string failure = co_await call.synced();
  if (schedules.was_withdrawn(task)) {
    model::refuse(v1::ERROR_REASON_STORAGE, "the task could not be stored: {}", failure);
  }
  if (!failure.empty()) co_await call.require_stored();
  call.log_action("ran schedule " + request.name());
  v1::RunScheduleResponse response;
  service::describe(task, *call.caller, service::Detail::kListed, *response.mutable_task());
  co_return response;
}

Co<v1::DeleteScheduleResponse> delete_schedule(Call& call, v1::DeleteScheduleRequest& request) {
  call.service.schedules().remove(*call.caller, request.name());
  call.log_action("deleted schedule " + request.name());
  co_await call.require_stored();
  co_return v1::DeleteScheduleResponse();
}

Co<v1::PreviewScheduleResponse> preview_schedule(Call& call, v1::PreviewScheduleRequest& request) {
  const cron::Seconds after = request.has_after()
                                  ? request.after().seconds()
                                  : Duration(wall_clock_now()) / std::chrono::seconds(1);
  v1::PreviewScheduleResponse response;
  co_await call.blocking([&] {
    const cron::Timetable timetable(request.cron(), request.time_zone());
    const std::uint64_t count = request.count() > 0 ? request.count() : cron::kUsuallyPreviewed;
    for (const std::string& time : timetable.preview(after, count)) response.add_times(time);
  });
  co_return response;
}

}  // namespace

void add_schedule_routes(Routes& routes) {
  const auto add = [&](const char* method, v1::Role role, auto handler, Span span = Span::kBrief) {
    routes[std::string("/poold.v1.ScheduleService/") + method] = {role, span,
                                                                  with_request(handler)};
  };
  add("CreateSchedule", v1::ROLE_SUBMITTER, &create_schedule);
  add("GetSchedule", v1::ROLE_VIEWER, &get_schedule);
  add("ListSchedules", v1::ROLE_VIEWER, &list_schedules);
  add("PauseSchedule", v1::ROLE_SUBMITTER, &pause_schedule);
  add("ResumeSchedule", v1::ROLE_SUBMITTER, &resume_schedule);
  add("RunSchedule", v1::ROLE_SUBMITTER, &run_schedule, Span::kOpenEnded);
  add("DeleteSchedule", v1::ROLE_SUBMITTER, &delete_schedule);
  add("PreviewSchedule", v1::ROLE_VIEWER, &preview_schedule);
}

}  // namespace poold::rpc
