#include "fleet/uplink.h"

#include <spdlog/spdlog.h>

#include "common/text.h"
#include "keeper/boot_timer.h"

namespace poold::fleet {
namespace {

using namespace std::chrono_literals;
using model::Clock;

constexpr Duration kFirstPause = 20ms;
constexpr Duration kLongestPause = 2s;
// While a standby answers, some server is about to lead, and work waits for this node.
constexpr Duration kLongestPauseInElection = 400ms;
constexpr Duration kLongestElection = 10s;
// Longer, as each refusal is a line in the server's log.
constexpr Duration kLongestPauseWhenRefused = 10s;
constexpr std::size_t kMostDoublingsOfPause = 9;
// A stream that ends sooner counts as a failure, so that the node does not rejoin in a tight loop.
constexpr Duration kHealthyStream = 1s;
// However short the lease, a busy machine must have time for the TLS handshake.
constexpr Duration kLeastPatienceWithGreeting = 2s;
constexpr std::size_t kQuickRounds = 4;
// Until the server has named its own.
constexpr Duration kAssumedLease = 30s;

}  // namespace

Uplink::Uplink(Executor& executor, Dial dial, node::LocalNode& node, config::Settings settings)
    : executor_(executor),
      dial_(std::move(dial)),
      node_(node),
      agent_(executor, node, std::move(settings), [this] { send(); }) {}

void Uplink::start(OnFirstRound on_first_round) {
  on_first_round_ = std::move(on_first_round);
  dial();
}

void Uplink::reload(config::Settings settings) {
  agent_.reload(std::move(settings));
  last_logged_.clear();
  redirect_.clear();
  dial();
}

void Uplink::leave() {
  is_leaving_ = true;
  if (stream_) stream_->is_heartbeat_due = true;
  send();
}

Uplink::Status Uplink::status() const {
  const bool is_joined = stream_ && stream_->is_joined;
  return {is_joined,
          is_joined ? "joined to " + stream_->address : trouble_,
          is_joined && stream_->is_dismissed,
          last_order_,
          agent_.holdings(),
          agent_.settings().kill_grace};
}

void Uplink::dial() {
  stream_.reset();
  ++timers_set_;
  ping_keeper();
}

void Uplink::ping_keeper() {
  if (pinged_at_) return;
  pinged_at_ = Clock::now();
  ping_ = node_.ping_keeper([this] { executor_.post([this] { on_keeper_answer(); }); });
}

Duration Uplink::keeper_silence() const {
  return pinged_at_ ? Clock::now() - *pinged_at_ : Duration::zero();
}

void Uplink::on_keeper_answer() {
  pinged_at_.reset();
  if (!stream_) return connect();
  stream_->is_heartbeat_due = true;
  send();
}

void Uplink::connect() {
  const config::Join& join = agent_.settings().join;
  next_address_ %= join.addresses.size();
  stream_ = Stream{.address = redirect_.empty() ? join.addresses[next_address_] : redirect_,
                   .last_heard = Clock::now()};
  try {
    stream_->connection =
        dial_(stream_->address, join,
              {.writable = [this] { send(); },
               .message = [this](wire::ToNode& message) { on_message(message); },
               .closed = [this](const Connection::Failure& failure) { on_closed(failure); }});
  } catch (const std::exception& error) {
    return on_closed({error.what(), /*is_lasting=*/true});
  }
  set_timer(greeting_timeout(), [this] { on_closed({"it does not answer"}); });
}

void Uplink::set_timer(Duration delay, std::function<void()> action) {
  executor_.after(delay, [this, number = ++timers_set_, action = std::move(action)] {
    if (number == timers_set_) action();
  });
}

Duration Uplink::heartbeat_basis() const {
  constexpr int kSilencesPerLease = 3;  // See longest_silence().
  const Duration lease = lease_.value_or(kAssumedLease);
  return leader_timeout_ ? std::min(lease, kSilencesPerLease * *leader_timeout_) : lease;
}

Duration Uplink::greeting_timeout() const {
  // The address of a leader that has just died must not hold up the search for the next.
  if (leader_timeout_ && failures_ < kQuickRounds * agent_.settings().join.addresses.size()) {
    return kLeastPatienceWithGreeting;
  }
  return std::clamp(longest_silence(lease_.value_or(kAssumedLease)), kLeastPatienceWithGreeting,
                    kPatienceWithGreeting);
}

void Uplink::await_next_heartbeat() {
  set_timer(heartbeat_interval(heartbeat_basis()), [this] {
    const Duration silence = Clock::now() - stream_->last_heard;
    if (silence > longest_silence(heartbeat_basis())) {
      return on_closed({"it has been silent for " + format_duration(silence)});
    }
    if (keeper_silence() > longest_silence(*lease_)) return on_closed({"no heartbeat was sent"});
    ping_keeper();
    await_next_heartbeat();
  });
}

void Uplink::send() {
  if (!stream_ || !stream_->connection || !stream_->connection->is_writable()) return;
  wire::FromNode message;
  if (!std::exchange(stream_->has_greeted, true)) agent_.greet(*message.mutable_greeting());
  if (std::exchange(stream_->is_heartbeat_due, false)) {
    message.mutable_heartbeat()->set_sent_at(keeper::boot_time().count());
    message.mutable_heartbeat()->set_is_leaving(is_leaving_);
  }
  if (stream_->is_joined && stream_->reports.is_empty()) {
    wire::Reports batch;
    agent_.take_reports(batch);
    stream_->reports.put(batch);
  }
  if (!stream_->reports.is_empty()) stream_->reports.take(*message.mutable_piece());
  if (message.has_heartbeat() || message.has_piece()) stream_->connection->write(message);
}

void Uplink::on_message(wire::ToNode& message) {
  stream_->last_heard = Clock::now();
  if (message.has_epoch() && !accept_epoch(message.epoch())) {
    return on_closed({"a later leader has taken its place"});
  }
  if (message.lease().duration() > 0) on_lease(message);
  if (!stream_->is_joined) return on_closed({"its first message has no lease"});
  if (!message.has_piece()) return;
  last_order_ = stream_->last_heard;
  const std::optional<std::string> bytes = stream_->orders.add(*message.mutable_piece());
  if (!bytes) return;
  wire::Orders batch;
  if (!batch.ParseFromString(*bytes)) return on_closed({"its orders are unreadable"});
  stream_->is_dismissed |= std::ranges::any_of(batch.orders(), &wire::Order::has_dismiss);
  agent_.obey(batch);
  send();
}

bool Uplink::accept_epoch(const wire::Epoch& epoch) {
  const auto rank = [](const wire::Epoch& of) { return std::pair(of.timeline(), of.term()); };
  if (epoch.store_id() == epoch_.store_id() && rank(epoch) < rank(epoch_)) return false;
  epoch_ = epoch;
  return true;
}

void Uplink::on_lease(const wire::ToNode& message) {
  const bool is_first = !stream_->is_joined;
  if (is_first) agent_.limit_kill_grace(Duration(message.kill_grace()));
  if (message.leader_timeout() > 0) leader_timeout_ = Duration(message.leader_timeout());
  const Duration lease(message.lease().duration());
  node_.renew_lease(Duration(message.lease().sent_at()) + lease);
  // After a reload of the server, the next heartbeat may be due much sooner.
  if (std::exchange(lease_, lease) != lease || is_first) await_next_heartbeat();
  if (is_first) on_joined();
}

void Uplink::on_joined() {
  stream_->is_joined = true;
  joined_at_ = Clock::now();
  last_logged_.clear();
  spdlog::info("joined {} as the node {}", stream_->address, agent_.settings().node.name);
  if (on_first_round_) std::exchange(on_first_round_, nullptr)({});
}

// A lone server is tried again after its stream breaks. With a shared store the next address is
// tried instead, as the leader may have died, and a standby says at once who leads.
void Uplink::choose_next_address(const Connection::Failure& failure, bool was_joined) {
  const std::vector<std::string>& addresses = agent_.settings().join.addresses;
  const bool was_redirected = !std::exchange(redirect_, {}).empty();
  if (!was_redirected && (!was_joined || epoch_.store_id() != 0)) ++next_address_;
  if (!was_redirected && failure.leader && std::ranges::count(addresses, *failure.leader) == 0) {
    redirect_ = *failure.leader;
  }
}

void Uplink::on_closed(const Connection::Failure& failure) {
  const bool was_joined = stream_->is_joined;
  const std::string address = stream_->address;
  trouble_ = fmt::format("{} {}: {}", was_joined ? "lost" : "cannot join", address,
                         printable(as_message(failure.text)));
  if (was_joined && keeper_silence() > heartbeat_interval(heartbeat_basis())) {
    trouble_ += "; this node's keeper does not answer";
  }
  if (failure.is_lasting) first_refusal_ = trouble_;
  stream_.reset();

  const std::size_t addresses = agent_.settings().join.addresses.size();
  failures_ = was_joined && Clock::now() - joined_at_ > kHealthyStream ? 0 : failures_ + 1;
  choose_next_address(failure, was_joined);
  if (on_first_round_ && failures_ >= addresses && redirect_.empty()) {
    std::exchange(on_first_round_, nullptr)(first_refusal_);
  }
  if (std::exchange(last_logged_[address], trouble_) != trouble_) spdlog::warn("{}", trouble_);

  if (failure.leader) election_expected_until_ = Clock::now() + kLongestElection;
  set_timer(pause_before_next_try(failure), [this] { dial(); });
}

// It doubles with each round of the addresses, but stays short enough that no lease runs out in it.
// The random part keeps a fleet from coming back all at once.
Duration Uplink::pause_before_next_try(const Connection::Failure& failure) {
  const std::size_t rounds = failures_ / agent_.settings().join.addresses.size();
  const Duration usual =
      Clock::now() < election_expected_until_ ? kLongestPauseInElection : kLongestPause;
  const Duration longest = std::min({kFirstPause * (1 << std::min(rounds, kMostDoublingsOfPause)),
                                     lease_.value_or(kLongestDuration) / 10,
                                     failure.is_lasting ? kLongestPauseWhenRefused : usual});
  return Duration(std::uniform_int_distribution(longest.count() / 2, longest.count())(random_));
}

}  // namespace poold::fleet
