#pragma once

#include <functional>
#include <string>

#include "service/matcher.h"

namespace poold::service {

class Driver;

// Calls `visit` with the unfinished tasks that match, in the order of ListTasksRequest.queue_order,
// until it returns false or a fair amount of work is done. It starts just past the page token, and
// returns the next one, which is empty at the end. It blocks, and throws a Refusal.
std::string scan_in_queue_order(Driver& driver, Matcher& matcher, const std::string& page_token,
                                const std::function<bool(const Snapshot&)>& visit);

}  // namespace poold::service
