#include "poolctl/csv.h"

#include <csv.h>

#include <charconv>

#include "common/text.h"

namespace poold::ctl {
namespace {

bool is_negative_number(std::string_view text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  return text.starts_with('-') && text.find_first_not_of("0123456789.eE+-") == std::string::npos &&
         std::from_chars(text.data(), end, value).ptr == end;
}

// Some spreadsheets trim a cell before they look at it.
bool is_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  return first != std::string::npos &&
         std::string_view("=+-@").find(text[first]) != std::string::npos &&
         !is_negative_number(text);
}

std::string csv_cell(const std::string& cell) {
  std::string text = (is_formula(cell) ? "'" : "") + printable(cell);
  // A semicolon parts the cells where a comma is the decimal mark.
  if (text.find_first_of("\",; ") == std::string::npos) return text;
  std::string in_quotes(csv_write(nullptr, 0, text.data(), text.size()), '\0');
  csv_write(in_quotes.data(), in_quotes.size(), text.data(), text.size());
  return in_quotes;
}

}  // namespace

std::string csv_row(const std::vector<std::string>& cells) {
  std::string row;
  for (const std::string& cell : cells) (row += &cell == cells.data() ? "" : ",") += csv_cell(cell);
  // An empty line would be no row at all.
  return (row.empty() ? "\"\"" : row) + '\n';
}

}  // namespace poold::ctl
