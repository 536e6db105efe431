// Join: the server's end of a node's stream. See fleet/protocol.proto.

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <spdlog/spdlog.h>

#include "fleet/downloads.h"
#include "fleet/greeting.h"
#include "fleet/orders.h"
#include "fleet/pieces.h"
#include "rpc/auth/tokens.h"
#include "rpc/request_size.h"
#include "rpc/routes.h"
#include "service/nodes.h"

namespace poold::rpc {
namespace {

// Beside one result, a batch may hold a piece's worth of other reports and an excerpt of output.
constexpr std::size_t kBatchAllowance = 4 << 20;
// Then a node that always has more to say lets the other calls have a turn.
constexpr int kMessagesPerTurn = 32;
constexpr Duration kLookAtNamesakeInterval = std::chrono::milliseconds(50);
constexpr const char* kLinkIsCut = "it was given up, or has joined again";

class NodeSession {
 public:
  NodeSession(Call& call, service::LinkPtr link)
      : call_(call),
        nodes_(call.service.nodes()),
        link_(std::move(link)),
        reads_(std::make_shared<fleet::RemoteReads>(call.waker())),
        downloads_(std::make_shared<fleet::Downloads>(call.services.executor, link_->node, reads_,
                                                      call.waker())) {
    call.services.remote_reads[link_->node] = reads_;
    spdlog::info("the node {} has joined from {}, with the token {}", link_->node,
                 call.stream().peer(), call.caller->token.name());
  }

  ~NodeSession() {
    nodes_.disconnect(*link_);
    fleet::RemoteReadsByNode& connected = call_.services.remote_reads;
    if (const auto own = connected.find(link_->node);
        own != connected.end() && own->second == reads_) {
      connected.erase(own);
    }
    reads_->close();
    spdlog::info("the node {} has disconnected{}", link_->node, why_dropped_);
  }

  Co<> serve(std::uint32_t version, const wire::Heartbeat& first) {
    next_.set_version(version);
    next_.set_kill_grace(call_.service.settings()->kill_grace.count());
    if (const service::Term* term = call_.service.term()) {
      next_.mutable_epoch()->set_store_id(term->facts().store_id);
      next_.mutable_epoch()->set_timeline(term->facts().timeline);
      next_.mutable_epoch()->set_term(term->facts().number);
      next_.set_leader_timeout(call_.service.settings()->store.leader_timeout.count());
    }
    on_heartbeat(first);
    call_.start_read();
    for (int messages = 0; !call_.has_read_all();) {
      // send() finds this out too, but a node that reads nothing could go on writing output.
      if (call_.is_writing() && nodes_.is_cut(*link_)) drop(kLinkIsCut);
      downloads_->take_finished(reports_);
      const bool has_message = call_.has_message();
      if (has_message) receive();
      pass_reports_on();
      if (!call_.is_writing()) send();
      // Last, as gRPC sends a window update for each read, and a slot may be idle meanwhile.
      if (has_message) call_.start_read();
      watch_for_silence();
      if (has_message && ++messages == kMessagesPerTurn) {
        messages = 0;
        co_await call_.yield();
      } else {
        co_await call_.next_event();
      }
    }
  }

 private:
  [[noreturn]] void drop(const std::string& why) {
    why_dropped_ = ": " + why;
    model::refuse(v1::ERROR_REASON_WRONG_STATE, "the server dropped this node: {}", why);
  }

  void receive() {
    wire::FromNode message;
    call_.take_message(message);
    last_heard_ = model::Clock::now();
    if (message.has_heartbeat()) on_heartbeat(message.heartbeat());
    if (message.has_piece()) on_piece(*message.mutable_piece());
  }

  void on_heartbeat(const wire::Heartbeat& heartbeat) {
    const std::optional<Duration> lease = nodes_.heartbeat(*link_, heartbeat.is_leaving());
    if (!lease) drop(kLinkIsCut);
    call_.services.tokens.note_use(*call_.caller);
    if (std::exchange(lease_, *lease) != *lease) next_look_ = {};
    next_.mutable_lease()->set_sent_at(heartbeat.sent_at());
    next_.mutable_lease()->set_duration(lease_.count());
    if (!heartbeat.is_leaving() || std::exchange(is_leaving_, true)) return;
    owes_dismissal_ = true;
    last_starts_ = call_.service.await_commit(call_.waker());
  }

  void on_piece(wire::Piece& piece) {
    const auto settings = call_.service.settings();
    const std::size_t most = settings->limits.max_payload_bytes + kBatchAllowance;
    if (incoming_.size() + piece.data().size() > most) {
      drop("its reports are far larger than limits.max_payload_bytes");
    }
    const std::optional<std::string> bytes = incoming_.add(piece);
    if (!bytes) return;
    if (bytes->size() > kMostValuesPerRequest) {
      google::protobuf::io::ArrayInputStream input(bytes->data(), static_cast<int>(bytes->size()));
      check_value_count(input, *wire::Reports::descriptor());
    }
    wire::Reports batch;
    if (!batch.ParseFromString(*bytes)) drop("its reports are unreadable");
    for (wire::Report& report : *batch.mutable_reports()) on_report(report, settings->limits);
  }

  void on_report(wire::Report& report, const config::Limits& limits) {
    switch (report.report_case()) {
      case wire::Report::kEnded: return on_end(fleet::checked_end(*report.mutable_ended(), limits));
      case wire::Report::kDeclined: return on_declined(fleet::id_of(report.declined()));
      case wire::Report::kReady: return reports_.push_back(fleet::checked_ready(report.ready()));
      case wire::Report::kProgressed:
        return reports_.push_back(fleet::checked_progress(report.progressed()));
      case wire::Report::kRolled: return reports_.push_back(fleet::checked_rolled(report.rolled()));
      case wire::Report::kExcerpt: return reads_->answer(*report.mutable_excerpt());
      default: return;
    }
  }

  void on_end(model::RemoteReport end) {
    auto& ended = std::get<model::report::Ended>(end.report);
    model::Outcome& outcome = ended.outcome;
    const model::AttemptId id{ended.task, end.attempt};
    if (downloads_->has(id)) return;
    if (outcome.output_size == 0) return reports_.push_back(std::move(end));
    auto rules = nodes_.output_rules(*link_, id);
    if (rules && !outcome.small_log.empty() && outcome.output_size <= rules->limit) {
      return reports_.push_back(std::move(end));
    }
    // An earlier report of this batch may take the attempt from the node.
    if (pass_reports_on()) rules = nodes_.output_rules(*link_, id);
    if (!rules) return;
    outcome.small_log.clear();
    output::Archive* archive = rules->is_durable ? call_.service.archive() : nullptr;
    const auto folder = output::folder_of(call_.service.settings()->state_dir, id.task, id.number);
    downloads_->add(std::move(end), rules->limit,
                    archive != nullptr ? archive->segments_of(id.task, id.number)
                                       : output::segments_in(folder));
  }

  // A declined attempt is made again elsewhere, and its output must not be this node's to write.
  void on_declined(model::AttemptId id) {
    if (!downloads_->has(id)) reports_.push_back({id.number, model::report::Declined{id.task}});
  }

  // False if there are none.
  bool pass_reports_on() {
    if (reports_.empty()) return false;
    nodes_.report(*link_, reports_);
    reports_.clear();
    return true;
  }

  void send() {
    if (outgoing_.is_empty()) outgoing_.put(take_orders());
    if (!outgoing_.is_empty()) outgoing_.take(*next_.mutable_piece());
    if (!next_.has_lease() && !next_.has_piece()) return;
    call_.start_write(next_);
    next_.Clear();
  }

  wire::Orders take_orders() {
    // A start that was decided before the node said that it is leaving is ordered once it is
    // stored.
    const bool has_all_starts = owes_dismissal_ && (!last_starts_ || last_starts_->is_done);
    const auto orders = nodes_.take_orders(*link_, fleet::kPieceBytes);
    if (!orders) drop(kLinkIsCut);
    wire::Orders batch;
    for (const service::Link::Order& next : *orders) order_writer_.add(next.order, batch);
    if (has_all_starts && orders->empty()) {
      owes_dismissal_ = false;
      batch.add_orders()->mutable_dismiss();
    }
    reads_->take_orders(batch);
    return batch;
  }

  void watch_for_silence() {
    const model::Time now = model::Clock::now();
    if (now < next_look_) return;
    next_look_ = last_heard_ + fleet::longest_silence(lease_);
    if (now >= next_look_) drop("it has been silent for " + format_duration(now - last_heard_));
    timer_ = call_.services.timers.after(next_look_ - now, call_.waker());
  }

  Call& call_;
  service::Nodes& nodes_;
  const service::LinkPtr link_;
  const std::shared_ptr<fleet::RemoteReads> reads_;
  const std::shared_ptr<fleet::Downloads> downloads_;

  fleet::Joiner incoming_;
  std::vector<model::RemoteReport> reports_;  // For the engine.
  fleet::OrderWriter order_writer_;
  fleet::Splitter outgoing_;
  wire::ToNode next_;

  Duration lease_{};
  model::Time last_heard_ = model::Clock::now();
  model::Time next_look_;
  Cleanup timer_;
  bool is_leaving_ = false;
  bool owes_dismissal_ = false;
  std::shared_ptr<const engine::CommitWaiter> last_starts_;
  std::string why_dropped_;
};

Co<wire::FromNode> read_greeting(Call& call) {
  const model::Time give_up = model::Clock::now() + fleet::kPatienceWithGreeting;
  const Cleanup timer = call.services.timers.after(fleet::kPatienceWithGreeting, call.waker());
  call.start_read();
  while (!call.has_message() && !call.has_read_all() && model::Clock::now() < give_up) {
    co_await call.next_event();
  }
  wire::FromNode first;
  if (call.has_message()) call.take_message(first);
  if (!first.has_greeting()) {
    model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "a node must begin with its greeting");
  }
  co_return first;
}

// A second machine with one name should give up, but a rebooted one need only wait for its old self
// to be given up. The name's holder shows which by being heard from, or by being dropped.
Co<bool> is_alive(Call& call, std::string name) {
  const auto last_seen = [&] {
    const v1::Node node = call.service.nodes().describe(name);
    return std::pair(node.last_seen_time().seconds(), node.last_seen_time().nanos());
  };
  if (call.service.nodes().describe(name).server()) co_return true;
  for (const auto before = last_seen(); call.services.remote_reads.contains(name);) {
    if (last_seen() != before) co_return true;
    co_await call.sleep(kLookAtNamesakeInterval);
  }
  co_return false;
}

Co<service::LinkPtr> admit(Call& call, model::Greeting greeting) {
  const std::string name = greeting.offer.name();
  v1::Error error;
  try {
    co_return call.service.nodes().join(*call.caller, std::move(greeting), call.waker());
  } catch (const model::Refusal& refusal) {
    error = refusal.error();
  }
  if (error.reason() == v1::ERROR_REASON_ALREADY_EXISTS) {
    const bool has_live_namesake = co_await is_alive(call, name);
    if (has_live_namesake) {
      call.log_action("was refused as a second node named " + name);
    } else {
      error.set_reason(v1::ERROR_REASON_WRONG_STATE);
    }
  }
  throw model::Refusal(error);
}

Co<> join_fleet(Call& call, std::shared_ptr<std::size_t> unjoined) {
  // These calls do not count against limits.max_open_calls, which must not keep a node out.
  const std::uint64_t most = call.service.settings()->limits.max_nodes + 1;
  if (*unjoined >= most) {
    model::refuse(v1::ERROR_REASON_AT_LIMIT, "more than limits.max_nodes are joining at once");
  }
  ++*unjoined;
  Cleanup counted([unjoined] { --*unjoined; });

  wire::FromNode first = co_await read_greeting(call);
  const std::uint32_t version = fleet::agree_on_version(first.greeting());
  model::Greeting greeting = fleet::checked_greeting(first.greeting());
  first.clear_greeting();
  greeting.offer.set_server(call.caller->token.name() == kServersToken);
  greeting.is_leaving = first.heartbeat().is_leaving();
  greeting.kill_grace = std::max(greeting.kill_grace, call.service.settings()->kill_grace);
  service::LinkPtr link = co_await admit(call, std::move(greeting));
  counted = {};
  NodeSession session(call, std::move(link));
  co_await session.serve(version, first.heartbeat());
}

}  // namespace

void add_join_route(Routes& routes) {
  routes[fleet::kJoinMethod] = {v1::ROLE_NODE, Span::kBrief,
                                [unjoined = std::make_shared<std::size_t>()](Call& call) {
                                  return join_fleet(call, unjoined);
                                }};
}

}  // namespace poold::rpc
