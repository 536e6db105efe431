#pragma once

#include "net/http_exchange.h"
#include "rpc/stream.h"

namespace poold::rpc {

// Serves GET /tasks/ID/output by a call of ReadOutput. False if the path is another. For the HTTP
// server's thread.
bool serve_output_download(Intake& intake, const net::HttpExchangePtr& exchange);

}  // namespace poold::rpc
