#include "poolctl/print.h"

#include "api/json.h"
#include "poolctl/streams.h"

namespace poold::ctl {

void print_json(const google::protobuf::Message& message) { write_output(json_of(message) + '\n'); }

}  // namespace poold::ctl
