#include "store/postgres/database.h"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <map>
#include <memory>

#include "store/error.h"

namespace poold::store::postgres {
namespace {

// No part of the URL is shown, nor libpq's own message, which quotes it.
[[noreturn]] void refuse_url() {
  throw StoreError(
      "the PostgreSQL URL is malformed; write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with "
      "any of @ / ? & % inside a part percent-encoded");
}

// libpq would take a piece of such a password for a host or a database, and name it in errors.
bool has_stray_at_sign(std::string_view url) {
  url.remove_prefix(url.find("//") + 2);
  const std::size_t last = url.rfind('@');
  return last != std::string_view::npos && url.find_first_of("@/?") != last;
}

std::map<std::string, std::string> parts_of(const std::string& url) {
  if (!url.starts_with("postgresql://") && !url.starts_with("postgres://")) refuse_url();
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), &PQconninfoFree);
  if (!options || has_stray_at_sign(url)) refuse_url();
  std::map<std::string, std::string> parts;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) parts[option->keyword] = option->val;
  }
  // With the host left out, the password stands where the port should.
  if (parts["port"].find_first_not_of("0123456789,") != std::string::npos) refuse_url();
  return parts;
}

}  // namespace

Database::Database(std::string url, std::chrono::milliseconds time_limit)
    : url_(std::move(url)), name_("the PostgreSQL database"), time_limit_(time_limit) {
  auto parts = parts_of(url_);
  if (!parts["dbname"].empty()) name_ += fmt::format(" \"{}\"", parts["dbname"]);
  if (!parts["host"].empty()) name_ += " at " + parts["host"];
  hosts_ = std::make_shared<HostOrder>(std::move(parts));
}

Database Database::with_time_limit(std::chrono::milliseconds time_limit) const {
  Database copy = *this;
  copy.time_limit_ = time_limit;
  return copy;
}

}  // namespace poold::store::postgres
