#include "poolctl/listing.h"

#include "common/units.h"
#include "poolctl/filter.h"
#include "poolctl/format.h"
#include "poolctl/print.h"

namespace poold::ctl {
namespace {

void add_extent(const v1::SearchExtent& page, v1::SearchExtent& total) {
  if (page.task_count() == 0) return;
  if (total.task_count() == 0 || page.back_to().seconds() < total.back_to().seconds())
    *total.mutable_back_to() = page.back_to();
  total.set_task_count(total.task_count() + page.task_count());
  total.set_others_task_count(total.others_task_count() + page.others_task_count());
  total.set_partial_output_count(total.partial_output_count() + page.partial_output_count());
}

}  // namespace

void Listing::declare(Syntax& syntax) {
  declare_filter(syntax, *request.mutable_filter());
  syntax.option("--limit", "N", "Only the first N",
                [this](const std::string& text) { limit = parse_count(text); });
  syntax.option("--last", "N", "Only the last N", [this](const std::string& text) {
    limit = parse_count(text);
    request.set_newest_first(true);
  });
}

std::optional<v1::SearchExtent> Listing::for_each(
    Session& session, const std::function<void(const v1::Task&)>& visit) const {
  v1::ListTasksRequest next = request;
  v1::SearchExtent searched;
  std::vector<v1::Task> newest_first;
  std::uint32_t count = 0;
  while (count < limit) {
    next.set_page_size(limit - count);
    const v1::ListTasksResponse page = session.daemon().call(next);
    add_extent(page.searched(), searched);
    count += page.tasks_size();
    for (const v1::Task& task : page.tasks())
      request.newest_first() ? newest_first.push_back(task) : visit(task);
    if (page.next_page_token().empty()) break;
    next.set_page_token(page.next_page_token());
  }
  std::for_each(newest_first.rbegin(), newest_first.rend(), visit);
  if (count == 0) require_pool_of(session, request.filter());
  return request.filter().search().empty() ? std::nullopt : std::optional(searched);
}

void report_search(const v1::SearchExtent& extent) {
  std::string text = "searched " + count_of(extent.task_count(), "task");
  if (extent.task_count() > 0) text += ", back to " + describe_time(extent.back_to());
  if (extent.partial_output_count() > 0)
    text += fmt::format("; in {}, only part of the output", extent.partial_output_count());
  if (extent.others_task_count() > 0) {
    text += fmt::format("; in {} of other owners, no payload, result or output",
                        extent.others_task_count());
  }
  warn("{}", text);
}

}  // namespace poold::ctl
