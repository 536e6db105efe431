#include "poolctl/batch/table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <csv.h>

#include "common/cleanup.h"
#include "common/units.h"
#include "poolctl/arguments.h"
#include "poolctl/batch/placeholders.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/task_options.h"

namespace poold::ctl {
namespace {

constexpr std::size_t kLargestTable = 16 << 20;
constexpr std::size_t kMostColumns = 1000;
// The header is among this many rows, and they decide what parts the cells.
constexpr std::size_t kRowsSampled = 50;

template <class... Values>
[[noreturn]] void refuse_table(fmt::format_string<Values...> format, Values&&... values) {
  throw std::invalid_argument(fmt::format(format, std::forward<Values>(values)...));
}

// As UTF-8 with LF, and without byte-order marks.
std::string plain_text(const std::string& bytes) {
  if (bytes.size() > kLargestTable)
    refuse_table("it is larger than {}", format_size(kLargestTable));
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xd0\xcf\x11\xe0"))
    refuse_table("it is a spreadsheet's own file; save it as CSV");
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") ||
      bytes.find('\0') != std::string::npos)
    refuse_table("it is UTF-16, or not text; save it as UTF-8");
  std::string text =
      absl::StrReplaceAll(bytes, {{"\r\n", "\n"}, {"\r", "\n"}, {"\xef\xbb\xbf", ""}});
  std::size_t number = 0;
  for (const auto line : absl::StrSplit(text, '\n')) {
    ++number;
    if (!is_utf8({line.data(), line.size()}))
      refuse_table("line {} is not UTF-8; save it as UTF-8", number);
  }
  return text;
}

struct TableRow {
  // Up to the last cell that is not empty.
  std::size_t width() const {
    return cells.rend() -
           std::find_if_not(cells.rbegin(), cells.rend(), std::mem_fn(&std::string::empty));
  }
  std::size_t filled() const { return cells.size() - std::ranges::count(cells, ""); }

  std::size_t line = 1;  // Where it begins.
  std::vector<std::string> cells;
};

// The rows that are not empty.
struct TableRows {
  std::vector<TableRow> whole;
  TableRow open;
  std::size_t line = 0;
  bool has_open_quote = false;
};

TableRows split_rows(const std::string& text, char delimiter, std::size_t most) {
  const auto end_cell = [](void* data, std::size_t size, void* context) {
    std::vector<std::string>& cells = static_cast<TableRows*>(context)->open.cells;
    if (cells.size() <= kMostColumns)
      cells.emplace_back(std::string_view(static_cast<const char*>(data), size));
  };
  const auto end_row = [](int /*terminator*/, void* context) {
    TableRows& rows = *static_cast<TableRows*>(context);
    TableRow row = std::exchange(rows.open, {rows.line + 1});
    if (row.filled() > 0) rows.whole.push_back(std::move(row));
  };
  TableRows rows;
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  const Cleanup free_parser([&] { csv_free(&parser); });
  csv_set_delim(&parser, delimiter);
  csv_set_blk_size(&parser, 64 << 10);  // A cell's buffer grows by this much at a time.
  for (const auto line : absl::StrSplit(text, '\n')) {
    if (rows.whole.size() >= most) return rows;
    ++rows.line;
    csv_parse(&parser, line.data(), line.size(), end_cell, end_row, &rows);
    csv_parse(&parser, "\n", 1, end_cell, end_row, &rows);
  }
  // Strict only now: a quote within a cell, as in 5" disk, is plain text.
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  rows.has_open_quote = csv_fini(&parser, end_cell, end_row, &rows) != 0;
  return rows;
}

std::vector<std::string> names_in(const TableRow& header) {
  std::vector<std::string> names(
      header.cells.begin(), header.cells.begin() + static_cast<std::ptrdiff_t>(header.width()));
  for (std::string& name : names) {
    absl::StrReplaceAll({{"\u00a0", " "}}, &name);
    absl::StripAsciiWhitespace(&name);
  }
  return names;
}

// One way to read the table.
struct Layout {
  // Where two are equal, the first that was tried wins.
  auto merit() const { return std::tuple(names_found, has_columns, rows_that_fit); }

  char delimiter = ',';
  std::size_t header = 0;  // How many rows are above it.
  std::size_t names_found = 0;
  bool has_columns = false;  // A title fills one cell.
  std::size_t rows_that_fit = 0;
};

// The header is the first row with the most of the wanted names, or else with several cells.
Layout layout_with(char delimiter, const std::string& text, std::span<const std::string> wanted) {
  const std::vector<TableRow> rows = split_rows(text, delimiter, kRowsSampled).whole;
  Layout best{delimiter};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::vector<std::string> names = names_in(rows[i]);
    Layout layout{delimiter, i, 0, rows[i].filled() > 1};
    for (const std::string& name : wanted) layout.names_found += find_name(names, name).has_value();
    if (layout.merit() > best.merit()) best = layout;
  }
  for (std::size_t i = best.header; i < rows.size(); ++i)
    best.rows_that_fit += rows[i].cells.size() == rows[best.header].cells.size();
  return best;
}

// Columns without a name, such as one of row numbers, are left out.
std::vector<std::string> under_names(std::vector<std::string> cells,
                                     const std::vector<std::string>& names) {
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty()) kept.push_back(std::move(cells[i]));
  }
  return kept;
}

// A row of units or totals is a row like any other, but often has such a gap. Returns whether it
// found one.
bool warn_of_gap(const TableRow& row, const std::vector<std::string>& names,
                 std::span<const std::string> wanted) {
  for (const std::string& name : wanted) {
    const std::optional<std::size_t> column = find_name(names, name);
    if (!column || !row.cells[*column].empty()) continue;
    warn("line {} of the table has nothing for {{{}}}, and makes a task all the same", row.line,
         name);
    return true;
  }
  return false;
}

ParameterTable parse_table(const std::string& text, std::span<const std::string> wanted) {
  const Layout layout =
      std::max({layout_with(',', text, wanted), layout_with(';', text, wanted),
                layout_with('\t', text, wanted)},
               [](const Layout& a, const Layout& b) { return a.merit() < b.merit(); });
  TableRows rows = split_rows(text, layout.delimiter, SIZE_MAX);
  if (rows.has_open_quote)
    refuse_table("a quote in the row at line {} is never closed", rows.open.line);
  if (rows.whole.empty()) refuse_table("it is empty");
  const TableRow& header = rows.whole[layout.header];
  if (header.cells.size() > kMostColumns) refuse_table("it has more than {} columns", kMostColumns);
  const std::vector<std::string> names = names_in(header);
  // With no name to go by, it may as well be a title, or the first row of a table with no header.
  if (layout.names_found == 0) {
    warn("line {} is taken as the table's header: {}", header.line, fmt::join(names, ", "));
  }
  ParameterTable table{under_names(names, names)};
  bool has_warned = false;
  for (TableRow& row : std::span(rows.whole).subspan(layout.header + 1)) {
    if (row.cells.size() < names.size() || row.width() > names.size()) {
      refuse_table("line {} has {}, but the header in line {} has {}", row.line,
                   count_of(row.cells.size(), "cell"), header.line, names.size());
    }
    // Files that were joined repeat their header.
    if (names.size() > 1 && row.cells == header.cells) continue;
    has_warned = has_warned || warn_of_gap(row, names, wanted);
    table.rows.push_back(under_names(std::move(row.cells), names));
  }
  if (table.rows.empty()) refuse_table("it has no rows below its header, in line {}", header.line);
  return table;
}

}  // namespace

ParameterTable read_table(const std::string& file, std::span<const std::string> wanted) {
  const Fd input = open_input(file);
  try {
    return parse_table(plain_text(read_all(input.get(), "cannot read " + file, kLargestTable)),
                       wanted);
  } catch (const std::invalid_argument& error) {
    refuse_table("cannot use the table {}: {}", file, error.what());
  }
}

}  // namespace poold::ctl
