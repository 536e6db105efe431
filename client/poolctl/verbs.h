#pragma once

#include "poolctl/failure.h"
#include "poolctl/session.h"
#include "poolctl/syntax.h"

// Each is in the file of its name under verbs/.
namespace poold::ctl {

void add_submit(Syntax& program);
void add_run(Syntax& program);
void add_batch(Syntax& program);
void add_wait(Syntax& program);
void add_show(Syntax& program);
void add_why(Syntax& program);
void add_list(Syntax& program);
void add_logs(Syntax& program);
void add_cancel(Syntax& program);
// These three are in edit.cc.
void add_edit(Syntax& program);
void add_hold(Syntax& program);
void add_release(Syntax& program);

void add_retry(Syntax& program);
void add_schedule(Syntax& program);
void add_clean(Syntax& program);
void add_stats(Syntax& program);
void add_top(Syntax& program);
void add_console(Syntax& program);
void add_health(Syntax& program);
void add_pool(Syntax& program);
void add_node(Syntax& program);
void add_shutdown(Syntax& program);
void add_reload(Syntax& program);
void add_roll(Syntax& program);
void add_restart(Syntax& program);
void add_backup(Syntax& program);
void add_token(Syntax& program);
void add_context(Syntax& program);

}  // namespace poold::ctl
