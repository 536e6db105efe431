#include "rpc/watchlist.h"

#include "rpc/routes.h"
#include "task/lifecycle.h"

namespace poold::rpc {

Co<> watch_some(Call& call, std::deque<task::TaskId>& ids,
                const std::function<task::TaskPtr(task::TaskId)>& find) {
  const task::InboxPtr& inbox = call.inbox();
  co_await call.blocking([&] {
    for (std::size_t bytes = 0; !ids.empty() && bytes < kMessageBytes; ids.pop_front()) {
      const task::TaskPtr task = find(ids.front());
      if (!task) continue;
      const auto state = call.engine.lock();
      if (task->published) bytes += task->spec.size() + task->progress().result().size();
      task::watch(*state, task, inbox);
    }
  });
}

}  // namespace poold::rpc
