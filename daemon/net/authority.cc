#include "net/authority.h"

namespace poold::net {

std::string host_in(std::string_view authority) {
  if (authority.starts_with('[')) return std::string(authority.substr(1, authority.find(']') - 1));
  return std::string(authority.substr(0, authority.find(':')));
}

bool is_origin_of(std::string_view origin, std::string_view authority) {
  if (!origin.ends_with(authority)) return false;
  origin.remove_suffix(authority.size());
  return origin == "http://" || origin == "https://";
}

}  // namespace poold::net
