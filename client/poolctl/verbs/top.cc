#include <clocale>
#include <deque>
#include <map>

#include "api/values.h"
#include "common/cleanup.h"
#include "poolctl/arguments.h"
#include "poolctl/format.h"
#include "poolctl/overview.h"
#include "poolctl/print.h"
#include "poolctl/streams.h"
#include "poolctl/verbs.h"

// Last, and without the macros that would capture names such as erase and move.
#define NCURSES_NOMACROS
#include <curses.h>
#include <langinfo.h>

namespace poold::ctl {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kLongestHistory = 300;
constexpr std::size_t kRunningNodeColumn = 2;

struct Glyphs {
  std::string_view busy, idle, absent;
  std::array<std::string_view, 9> levels;
};
constexpr Glyphs kUnicode{"█", "▒", "·", {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
constexpr Glyphs kAscii{"#", "=", ".", {" ", "_", ".", "-", "-", "=", "=", "#", "#"}};

enum Colour : short { kPlain, kGood, kWarning, kBad };

struct Throughput {
  std::uint64_t completed = 0;
  std::deque<double> per_second;
};

class Screen {
 public:
  Screen(Session& session, std::string pool) : session_(session), pool_(std::move(pool)) {}

  void sample() {
    v1::GetStatsRequest request;
    request.set_pool(pool_);
    stats_ = session_.daemon().call(request);
    const Clock::time_point now = Clock::now();
    const double seconds =
        std::chrono::duration<double>(now - std::exchange(sampled_, now)).count();
    for (const v1::Pool& pool : stats_.pools()) {
      const auto [entry, is_new] = throughput_.try_emplace(pool.name());
      auto& [completed, per_second] = entry->second;
      const std::uint64_t total = pool.stats().completed_task_count();
      // The count starts again with the server.
      if (!is_new)
        per_second.push_back(static_cast<double>(total - std::min(total, completed)) / seconds);
      if (per_second.size() > kLongestHistory) per_second.pop_front();
      completed = total;
    }

    fleet_ = fleet_of(session_.daemon(), pool_);
    v1::ListTasksRequest running;
    running.mutable_filter()->set_pool(pool_);
    running.mutable_filter()->add_states(v1::TASK_STATE_RUNNING);
    running_.clear();
    session_.daemon().list(running, [this](const v1::Task& task) {
      running_.push_back(task);
      return std::cmp_less(running_.size(), LINES);
    });
  }

  void draw() {
    erase();
    row_ = 0;
    line(
        fmt::format("{:<{}}q quits ",
                    " poold at " + shortened(printable(session_.address()), std::max(COLS - 20, 4)),
                    std::max(COLS - 8, 0)),
        A_REVERSE);
    for (const v1::Pool& pool : stats_.pools()) draw_pool(pool);
    const std::vector<Table> tables = overview(stats_, fleet_);
    // Each has an equal part of the screen, so that the running tasks keep theirs.
    const std::size_t most_lines = std::max(LINES - row_, 0) / (tables.size() + 1);
    for (const Table& table : tables) draw_table(table, std::max<std::size_t>(most_lines, 4));
    Table table;
    if (fleet_.empty()) table.hide_column(kRunningNodeColumn);
    table.add({"ID", "POOL", "NODE", "TRY", "TIME", "RUNNING"});
    for (const v1::Task& task : running_) {
      std::string work = describe_work(task.spec());
      if (task.has_progress()) work += ": " + describe_progress(task);
      table.add({std::to_string(task.id()), task.pool(), task.node(),
                 std::to_string(task.attempt()), describe_run_time(task), work});
    }
    draw_table(table, SIZE_MAX);
    refresh();
  }

 private:
  void draw_table(const Table& table, std::size_t most_lines) {
    std::vector<std::string> texts = table.lines();
    if (texts.size() > most_lines) {
      texts[most_lines - 1] = fmt::format("... and {} more", texts.size() - most_lines + 1);
      texts.resize(most_lines);
    }
    ++row_;
    attr_t style = A_BOLD;
    for (const std::string& text : texts) line(text, std::exchange(style, A_NORMAL));
  }

  void draw_pool(const v1::Pool& pool) {
    const v1::PoolStats& stats = pool.stats();
    const v1::PoolConfig& config = pool.config();
    ++row_;
    line(fmt::format("{}  {}  {} done, {} failed, {} rejected, {} waiting", pool.name(),
                     describe_state(pool), stats.completed_task_count(),
                     stats.failed_count() + stats.timed_out_count(), stats.rejected_count(),
                     stats.waiting_count()),
         A_BOLD);
    gauge("workers", bar(stats.active_count(), stats.pool_size(), config.max()),
          stats.pool_size() > config.core() ? kWarning : kGood,
          fmt::format("{} busy of {}; core {}, max {}", stats.active_count(), stats.pool_size(),
                      config.core(), config.max()));
    const bool is_full =
        config.has_queue() && stats.queued_count() > 0 && stats.queued_count() >= config.queue();
    const std::uint64_t filled = config.has_queue() ? stats.queued_count() : 0;
    gauge("queue", bar(filled, filled, config.queue()), is_full ? kBad : kGood,
          fmt::format("{} of {}; wait p90 {}", stats.queued_count(), describe_capacity(config),
                      describe_duration(stats.queue_wait().p90())));
    const std::deque<double>& rates = throughput_[pool.name()].per_second;
    gauge("done/s", sparkline(rates), kGood,
          fmt::format("{:.1f}; run p50 {}", rates.empty() ? 0 : rates.back(),
                      describe_duration(stats.run_time().p50())));
  }

  static std::size_t gauge_width() { return std::clamp(COLS - 50, 5, 100); }

  std::string bar(std::uint64_t busy, std::uint64_t present, std::uint64_t most) const {
    std::string text;
    for (std::size_t cell = 0; cell < gauge_width(); ++cell) {
      const std::uint64_t unit = cell * most / gauge_width();
      text += unit < busy ? glyphs_.busy : unit < present ? glyphs_.idle : glyphs_.absent;
    }
    return text;
  }

  std::string sparkline(const std::deque<double>& all) const {
    const std::vector<double> rates(
        all.end() - static_cast<std::ptrdiff_t>(std::min(all.size(), gauge_width())), all.end());
    const double highest = rates.empty() ? 0 : *std::max_element(rates.begin(), rates.end());
    std::string text(gauge_width() - rates.size(), ' ');
    for (const double rate : rates) {
      text +=
          glyphs_.levels.at(rate > 0 ? static_cast<std::size_t>(std::ceil(rate / highest * 8)) : 0);
    }
    return text;
  }

  void gauge(std::string_view name, const std::string& picture, Colour colour,
             const std::string& figures) {
    constexpr int kNameWidth = 10;
    put(0, fmt::format("  {}", name), A_NORMAL);
    put(kNameWidth, picture, COLOR_PAIR(colour));
    put(kNameWidth + static_cast<int>(gauge_width()) + 2, figures, A_NORMAL);
    ++row_;
  }

  void line(const std::string& text, attr_t style) {
    put(0, text, style);
    ++row_;
  }

  void put(int column, const std::string& text, attr_t style) const {
    if (row_ >= LINES || COLS - column < 4) return;
    attrset(static_cast<int>(style));
    mvaddstr(row_, column, shortened(text, COLS - column).c_str());
    clrtobot();  // Of whatever wrapped, as wide characters can.
  }

  Session& session_;
  const std::string pool_;
  const Glyphs& glyphs_ = std::string_view(nl_langinfo(CODESET)) == "UTF-8" ? kUnicode : kAscii;
  v1::GetStatsResponse stats_;
  std::vector<v1::Node> fleet_;
  std::vector<v1::Task> running_;
  std::map<std::string, Throughput> throughput_;
  Clock::time_point sampled_;
  int row_ = 0;
};

int show(Session& session, const v1::WatchStatsRequest& request) {
  std::setlocale(LC_CTYPE, "");
  if (newterm(nullptr, terminal_stream(), stdin) == nullptr)
    throw std::runtime_error("this terminal is unknown; check TERM");
  const Cleanup restore([] { endwin(); });
  cbreak();
  noecho();
  curs_set(0);
  start_color();
  use_default_colors();
  init_pair(kGood, COLOR_GREEN, -1);
  init_pair(kWarning, COLOR_YELLOW, -1);
  init_pair(kBad, COLOR_RED, -1);

  Screen screen(session, request.pool());
  for (Clock::time_point next_sample;;) {
    if (Clock::now() >= next_sample) {
      screen.sample();
      next_sample = Clock::now() + to_duration(request.interval());
    }
    screen.draw();
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(next_sample - Clock::now());
    timeout(static_cast<int>(std::clamp<std::int64_t>(wait.count(), 0, INT32_MAX)));
    if (getch() == 'q') return kSuccess;
  }
}

}  // namespace

void add_top(Syntax& program) {
  Syntax verb =
      program.verb("top", "Watch the pools live",
                   "  poolctl top\n  poolctl --json top --interval 10s    # a line each time");
  auto& request = verb.hold<v1::WatchStatsRequest>();
  request.mutable_interval()->set_seconds(1);
  verb.option("--pool", "NAME", "Only this pool",
              [&](const std::string& name) { request.set_pool(utf8(name, "the name")); });
  verb.option("--interval", "DURATION", "Between updates (default: 1s)",
              [&](const std::string& text) {
                set_time(request.mutable_interval(),
                         std::max<Duration>(parse_duration(text), std::chrono::milliseconds(10)));
              });
  verb.action([&](Session& session) -> int {
    if (!session.json && isatty(STDOUT_FILENO) != 0 && isatty(STDIN_FILENO) != 0)
      return show(session, request);
    if (!session.json)
      throw std::invalid_argument(
          "top needs a terminal; use 'poolctl stats' or 'poolctl --json top'");
    session.daemon().watch_stats(request, [](const v1::WatchStatsResponse& stats) {
      print_json(stats);
      return std::fflush(stdout) == 0;
    });
    return kFailure;
  });
}

}  // namespace poold::ctl
