#pragma once

namespace poold {

// What the keeper and the server both do first: log to the journal if standard error leads there
// and else to standard error, always one printable line a message, and never blocking for long.
void set_up_log();

}  // namespace poold
