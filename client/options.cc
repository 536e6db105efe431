#include <absl/strings/str_cat.h>

#include <random>

#include "api/status.h"
#include "api/values.h"
#include "client/client.h"
#include "common/locations.h"
#include "common/posix.h"

namespace poold::client {

std::string Options::local_address() {
  std::error_code unreadable;
  // Someone whose own daemon is down must not have their jobs go to the system's.
  const bool has_own = exists(user_socket(), unreadable) || exists(user_state_dir(), unreadable);
  const bool use_system =
      !has_own &&
      std::filesystem::exists(std::filesystem::path(kSystemSocket).parent_path(), unreadable);
  return "unix:" + (use_system ? system_socket() : user_socket()).string();
}

Options Options::from_environment() {
  Options options{environment_or("POOLD_ADDR"), environment_or("POOLD_CA_CERT"),
                  environment_or("POOLD_TOKEN")};
  if (options.address.empty()) options.address = local_address();
  return options;
}

Error::Error(const v1::Error& details) : Error(status_code_for(details.reason()), details) {}

std::string new_request_id() {
  std::uint64_t random = 0;
  check(getentropy(&random, sizeof random), "no random bytes are to be had");
  return absl::StrCat(absl::Hex(wall_clock_now() / 1'000'000), "-",
                      absl::Hex(random, absl::kZeroPad16));
}

}  // namespace poold::client
