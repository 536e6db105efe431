// As parsers.cc, for those that come with gRPC, libpq or libmicrohttpd, and so are not in the core.

#include <sys/mman.h>

#include "api/values.h"
#include "common/posix.h"
#include "common/text.h"
#include "net/authority.h"
#include "parsers.h"
#include "poolctl/arguments.h"
#include "poolctl/batch/placeholders.h"
#include "poolctl/batch/sweep.h"
#include "poolctl/times.h"
#include "store/error.h"
#include "store/postgres/database.h"

namespace poold {
namespace {

void parse_headers(const std::string& input) {
  require(input.find(net::host_in(input)) != std::string::npos);
  require(net::is_origin_of("https://" + input, input));
  require(net::is_origin_of(input, "a:1") == (input == "http://a:1" || input == "https://a:1"));
}

// It asks for no order of hosts, which would look their names up.
void parse_store_url(const std::string& input) {
  unless_refused<store::StoreError>([&] { store::postgres::Database("postgresql://" + input); });
  // Whatever else a password has, its end is never shown.
  unless_refused<store::StoreError>([&] {
    const store::postgres::Database database("postgresql://user:" + input + "secret@host/name");
    require(database.name() == "the PostgreSQL database \"name\" at host" ||
            input.find('\0') != std::string::npos);
  });
}

void check_sweep(ctl::ParameterTable table) {
  require(!table.rows.empty());
  ctl::Sweep sweep({std::move(table)});
  while (const auto item = sweep.next()) {
    require(item->values.size() == sweep.names().size() && is_utf8(item->text));
  }
}

void parse_sweeps(const std::string& input) {
  unless_refused<std::invalid_argument>([&] { check_sweep(ctl::parse_over(input)); });
  const Fd file(check(memfd_create("table", MFD_CLOEXEC), "cannot make a file"));
  write_all(file.get(), input, "cannot write a file");
  const std::vector<std::string> wanted = {"a", "b"};
  unless_refused<std::invalid_argument>(
      [&] { check_sweep(ctl::read_table("/proc/self/fd/" + std::to_string(file.get()), wanted)); });
  require(ctl::replace_braces(input, [](const ctl::Braces&) { return std::nullopt; }) == input);
  require(ctl::replace_braces(input, [](const ctl::Braces&) { return ""; }).size() <= input.size());
}

void parse_filter_options(const std::string& input) {
  unless_refused<std::invalid_argument>([&] { require(is_valid(ctl::parse_past_time(input))); });
  unless_refused<std::invalid_argument>([&] { require(is_valid(ctl::parse_start_time(input))); });
  unless_refused<std::invalid_argument>(
      [&] { require(v1::TaskState_IsValid(parse_word<v1::TaskState>(input))); });
  unless_refused<std::invalid_argument>([&] {
    v1::TaskFilter filter;
    ctl::add_label(*filter.mutable_labels(), input);
    const auto& [key, value] = *filter.labels().begin();
    require(key + "=" + value == input);
  });
}

}  // namespace
}  // namespace poold

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(reinterpret_cast<const char*>(data), size);
  poold::parse_headers(input);
  poold::parse_store_url(input);
  poold::parse_sweeps(input);
  poold::parse_filter_options(input);
  return 0;
}
