#pragma once

#include "rpc_calls.h"

// Work that is timed as a whole. The bare server and poold get the same client code around the same
// payloads. Streams take a multiple of 100 items.
namespace bench {

void bare_stream(const Channel& channel, long items);
void bare_unary(const Channel& channel, long items);
void poold_stream(const Channel& channel, long items);
// The ids are those of `poolctl batch`: a random prefix and the item's number.
void poold_stream_with_request_ids(const Channel& channel, long items);
void poold_unary(const Channel& channel, long items);
void queue_commands(const Channel& channel, long items);

// Submits calls of a millisecond as fast as they are answered, nearly all to be rejected.
void flood(const Channel& channel, long seconds);

}  // namespace bench
