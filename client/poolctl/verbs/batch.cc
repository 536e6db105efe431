#include "client/batch.h"

#include <google/protobuf/struct.pb.h>
#include <stdio_ext.h>

#include <thread>

#include "poolctl/batch_items.h"
#include "poolctl/batch_report.h"
#include "poolctl/files.h"
#include "poolctl/format.h"
#include "poolctl/renewals.h"
#include "poolctl/streams.h"
#include "poolctl/task_options.h"
#include "poolctl/task_output.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

using Item = client::Batch::Item;

constexpr auto kProgressInterval = std::chrono::milliseconds(200);
constexpr std::size_t kLongestQuotedItem = 60;

struct BatchOptions {
  TaskOptions task;
  std::string file;
  bool detach = false;
  bool keep_order = false;
  bool null = false;
  bool quiet = false;
};

v1::TaskSpec labelled(v1::TaskSpec spec) {
  // A batch that is repeated under its request id must be the same, label and all.
  const std::string name =
      spec.request_id().empty() ? client::new_request_id().substr(3, 13) : spec.request_id();
  spec.mutable_labels()->insert({"batch", name});
  return spec;
}

// The main thread takes results. One other reads the input, and on a terminal one draws. They may
// be blocked for good when the batch ends, so this object lasts until the process does.
class BatchRun {
 public:
  BatchRun(Session& session, const BatchOptions& options, const v1::TaskSpec& spec)
      : session_(session),
        options_(options),
        is_call_(spec.has_call()),
        template_(spec),
        input_(open_input(options.file)),
        longest_item_(session.daemon().call(v1::GetHealthRequest()).max_payload_bytes()),
        renewals_(spec.request_id().empty() || options.detach
                      ? Renewals()
                      : Renewals(session.daemon(), spec.labels().at("batch"))),
        report_(spec.labels().at("batch")),
        batch_(session.daemon(),
               {.wait_for_results = !options.detach, .keep_order = options.keep_order}) {}

  [[noreturn]] void run() {
    if (isatty(STDERR_FILENO) != 0) show_progress();
    std::thread([this] { feed(); }).detach();
    try {
      batch_.run([this](const Item& item) { report_.accepted(item.id, !options_.detach); },
                 [this](const Item& item) { finish(item); }, [this] { flush(); });
      if (is_interrupted_) report_.catch_up(session_.daemon());
    } catch (const std::exception&) {
      stop_for(std::current_exception());
    }
    leave(conclude());
  }

  void interrupt() {
    is_interrupted_ = true;
    batch_.abandon();
  }

 private:
  ItemReader reader() {
    return {input_.get(), options_.null ? '\0' : '\n', longest_item_, [this] { batch_.flush(); }};
  }

  void show_progress() {
    if (const off_t start = lseek(input_.get(), 0, SEEK_CUR);
        start >= 0 && isatty(input_.get()) == 0) {
      std::uint64_t items = 0;
      for (ItemReader counter = reader(); counter.next();) ++items;
      report_.set_total(items);
      lseek(input_.get(), start, SEEK_SET);
    }
    std::thread([this] {
      for (;; report_.draw_progress()) std::this_thread::sleep_for(kProgressInterval);
    }).detach();
  }

  void feed() {
    try {
      std::uint64_t items = 0;
      ItemReader input = reader();
      for (std::optional<ItemReader::Item> item; (item = input.next()) && add(*item);) ++items;
      report_.set_total(items);
      batch_.close();
    } catch (const std::exception&) {
      stop_for(std::current_exception());
    }
  }

  bool add(const ItemReader::Item& item) {
    std::string note = fmt::format("line {} ({})", item.line,
                                   shortened(as_message(item.text), kLongestQuotedItem));
    try {
      v1::TaskSpec spec = template_.spec_for(item);
      if (!is_call_) load_files(*spec.mutable_command(), longest_item_);
      return batch_.add_buffered(std::move(spec), note);
    } catch (const std::invalid_argument& error) {
      report_.refused(note, error.what());
      return true;
    }
  }

  void finish(const Item& item) {
    if (item.error) {
      const auto reason = item.error->reason();
      report_.refused(item.note, item.error->message());
      // Anything else would meet the remaining items too.
      if (reason != v1::ERROR_REASON_INVALID_REQUEST && reason != v1::ERROR_REASON_TOO_LARGE) {
        stop_for(std::make_exception_ptr(client::Error(*item.error)));
      }
    } else if (item.result.state() != v1::TASK_STATE_SUCCEEDED && renewals_.has(item.id)) {
      flush();
      if (auto result = renewals_.result_for(item.id, is_interrupted_))
        show({.note = item.note, .id = item.id, .result = std::move(*result)});
    } else if (!options_.detach) {
      show(item);
    }
  }

  void show(const Item& item) {
    const v1::TaskResult& result = item.result;
    const bool has_output = session_.json || result.output_bytes() > 0 || has_answer(result);
    if (!options_.quiet && has_output) write([&] { print(result); });
    if (!result.files().empty())
      write([&] { has_lost_files_ |= !save_files(result.id(), result.files()); });
    report_.ended(item);
  }

  // Output that cannot be written, as after `| head`, ends the batch as Ctrl-C does.
  void write(const auto& produce) {
    if (is_output_lost_) return;
    try {
      const auto terminal = report_.hide_progress();
      produce();
    } catch (const OutputError&) {
      is_output_lost_ = true;
      stop_for(std::current_exception());
      interrupt();
    }
  }

  bool has_answer(const v1::TaskResult& result) const {
    return is_call_ && result.state() == v1::TASK_STATE_SUCCEEDED;
  }

  // Sends on what the latest results printed, in one system call.
  void flush() {
    if (__fpending(stdout) > 0) write(&flush_output);
  }

  void print(const v1::TaskResult& result) {
    if (session_.json) return print_json(result);
    if (result.output_bytes() > 0 && result.output().empty()) {
      v1::ReadOutputRequest request;
      request.set_id(result.id());
      relay_output(session_, request);
    } else {
      write_chunks(result.output());
      write_output(result.result());
    }
    if (has_answer(result) && (options_.null || !result.result().ends_with('\n'))) {
      write_output({options_.null ? "" : "\n", 1});
    }
  }

  // Reads no more input. The first cause decides the exit status.
  void stop_for(const std::exception_ptr& cause) {
    const std::lock_guard lock(mutex_);
    if (!cause_) cause_ = cause;
    batch_.close();
  }

  int conclude() {
    if (options_.detach && report_.submitted() > 0) print_label();
    report_.print_summary();
    if (is_interrupted_)
      warn("interrupted; the rest of the input was not submitted, and unfinished tasks carry on");
    try {
      if (const std::lock_guard lock(mutex_); cause_) std::rethrow_exception(cause_);
    } catch (const std::exception& error) {
      return report(error);
    }
    return report_.has_failures() || has_lost_files_ || is_interrupted_ ? kFailure : kSuccess;
  }

  void print_label() {
    google::protobuf::Struct object;
    (*object.mutable_fields())["label"].set_string_value(report_.label());
    write([&] { session_.json ? print_json(object) : write_output(report_.label() + "\n"); });
  }

  Session& session_;
  const BatchOptions& options_;
  const bool is_call_;
  const ItemTemplate template_;
  const Fd input_;
  const std::uint64_t longest_item_;
  const Renewals renewals_;
  BatchReport report_;
  client::Batch batch_;
  std::atomic<bool> is_interrupted_{false};
  bool is_output_lost_ = false;
  bool has_lost_files_ = false;
  std::mutex mutex_;
  std::exception_ptr cause_;  // Guarded by mutex_.
};

int run_batch(Session& session, const BatchOptions& options) {
  if (options.file == "-" && options.task.reads_standard_input()) {
    throw std::invalid_argument("the items and --stdin cannot both come from standard input");
  }
  survive_broken_pipe();
  static std::atomic<BatchRun*> running{nullptr};
  on_interrupt([](int count) {
    count == 1 && running != nullptr ? running.load()->interrupt() : leave(kFailure);
  });
  BatchRun batch(session, options, labelled(options.task.spec(session, /*needs_work=*/false)));
  running = &batch;
  batch.run();
}

}  // namespace

void add_batch(Syntax& program) {
  Syntax verb = program.verb(
      "batch", "Make a task of each line, wait for room, and print the results",
      "  poolctl batch commands.txt                     # each line is a shell command\n"
      "  find . -name '*.wav' -print0 | poolctl batch -0 - -- flac {}\n"
      "  poolctl batch files.txt --shell 'gzip < \"$1\" > \"$1.gz\"'\n"
      "  poolctl batch --keep-order --handler stem words.txt");
  auto& options = verb.hold<BatchOptions>();
  verb.argument("FILE", "The items, or - for standard input", Syntax::Count::kOne,
                [&](const std::string& file) { options.file = file; });
  verb.flag("--detach", "Print the batch's label once all is submitted, without waiting",
            options.detach);
  verb.flag("-k,--keep-order", "Print results in the order of the input", options.keep_order);
  verb.flag("-0,--null", "Items end with NUL instead of a newline", options.null);
  verb.flag("-q,--quiet", "Print no output or results", options.quiet);
  options.task.declare(verb);
  verb.action([&](Session& session) { return run_batch(session, options); });
}

}  // namespace poold::ctl
