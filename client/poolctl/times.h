#pragma once

#include <google/protobuf/timestamp.pb.h>

#include <string>

namespace poold::ctl {

// "23:00" is the next time that the local clock shows that. "2027-01-31 08:00" is local too, and
// RFC 3339 has its own offset. Throws std::invalid_argument.
google::protobuf::Timestamp parse_start_time(const std::string& text);
// Likewise, but "23:00" is the last time that it showed that, and "2h" is two hours ago.
google::protobuf::Timestamp parse_past_time(const std::string& text);

}  // namespace poold::ctl
