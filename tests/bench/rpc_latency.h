#pragma once

#include "rpc_calls.h"

// Times single requests, in seconds. `tasks` is how many the default pool has, with ids from 1.
namespace bench {

// Prints the medians of submit, show, stats and list.
void time_requests(const Channel& channel, long tasks);

// Prints the median time from submitting a call to an idle daemon until its handler begins. That is
// "clock", which answers with the time on CLOCK_MONOTONIC.
void time_starts(const Channel& channel, long calls);

// Prints the median of cancelling one queued task, from anywhere in a queue that keeps its length.
void time_one_cancel(const Channel& channel, long tasks);

// Cancels the whole queue by a filter, and prints when that began and ended.
void time_cancel_of_all(const Channel& channel, long tasks);

// Prints the 99th percentile of shutdown-now, ordered each time a flood has filled the queue.
void time_shutdown_now(const Channel& channel, long rounds);

// Asks for stats and submits to the pool "other", each at this interval and whether or not earlier
// requests have been answered. A client that waited would take one sample of a stall, however long.
//
// Prints "ready" once both have been answered, and stops when standard input ends. Then it prints a
// line for each request: "stats" or "submit", when it was sent and answered, and for stats how many
// succeeded tasks of the default pool are stored.
void probe(const Channel& channel, long interval_ms);

}  // namespace bench
