#include "federation/clients/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.hpp"

namespace fedbench {

Timeline::Timeline(Rules rules, const ClientSource& clients, Sampler sampler, RandomKey key)
    : rules_(std::move(rules)),
      clients_(&clients),
      sampler_(std::move(sampler)),
      key_(key),
      online_key_(key.with("online")) {}

void Timeline::advance_to(int step) {
  if (step_ == 0) {  // Only now, since a study may have thousands of federations that wait.
    idle_ = sampler_.order();
    concurrent_ = rules_.participation.invited_of(std::ssize(idle_));
    round_trips_.resize(clients_->clients());
    heard_.resize(clients_->clients());
    check_deadline();
  }
  while (step_ < step) {
    ++step_;
    rules_.asynchrony ? fill_buffer() : play_round();
    std::ranges::sort(turns_, {}, &Turn::client);
    for (const std::int32_t client : arrivals()) {
      usage.bytes_to_server += rules_.bytes_to_server;
      ++usage.updates;
      if (!heard_[client]) ++usage.clients_heard;
      heard_[client] = true;
    }
    if (rules_.is_masked) count_masks();
  }
}

const Turn& Timeline::turn_of(std::int64_t client) const {
  return *std::ranges::lower_bound(turns_, client, {}, &Turn::client);
}

std::vector<std::int32_t> Timeline::arrivals() const {
  std::vector<std::int32_t> clients;
  for (const Turn& turn : turns_) {
    if (turn.arrives) clients.push_back(turn.client);
  }
  return clients;
}

std::set<int> Timeline::versions(bool with_own) const {
  std::set<int> wanted;
  for (const Flight& flight : flights_) {
    if (!flight.is_trained && !flight.is_lost) wanted.insert(flight.version);
  }
  for (const Turn& turn : turns_) {
    if (with_own && turn.trains) wanted.insert(turn.version);
  }
  return wanted;
}

double Timeline::upload_seconds(const ClientProfile& client) const {
  if (!rules_.is_masked) return client.upload_seconds(rules_.bytes_to_server);
  return client.upload_seconds(rules_.bytes_to_server + MaskRing::bytes_to_server(concurrent_)) +
         client.download_seconds(MaskRing::bytes_to_client(concurrent_)) +
         5 * client.latency_seconds;
}

double Timeline::round_trip(std::int32_t client) {
  double& seconds = round_trips_[client];
  if (seconds > 0) return seconds;
  const ClientProfile own = profile(client);
  return seconds = own.download_seconds(rules_.bytes_to_client) +
                   own.training_seconds(rules_.forward_flops(clients_->size_of(client))) +
                   upload_seconds(own);
}

bool Timeline::is_online(std::int32_t client) const {
  const double chance =
      (rules_.system.listed ? profile(client) : rules_.system.median).availability;
  return chance == 1 || online_key_.with(period_).open_uniform(client) < chance;
}

void Timeline::move_to(double seconds) {
  usage.virtual_seconds = std::max(usage.virtual_seconds, seconds);
  const auto period =
      static_cast<std::int64_t>(std::min(seconds / rules_.system.period_seconds, 0x1p62));
  if (period <= period_) return;
  period_ = period;
  std::ranges::copy(std::exchange(offline_, {}), std::back_inserter(idle_));
}

void Timeline::wait_for_next_period() {
  std::ranges::copy(std::exchange(offline_, {}), std::back_inserter(idle_));
  move_to(static_cast<double>(++period_) * rules_.system.period_seconds);
}

void Timeline::check_deadline() {
  const double deadline = rules_.system.deadline_seconds;
  if (deadline == 0 || rules_.asynchrony || idle_.empty()) return;
  double fastest = HUGE_VAL;
  for (const std::int32_t client : idle_) fastest = std::min(fastest, round_trip(client));
  if (fastest <= deadline) return;
  throw InputError(
      "system.deadline_seconds is {:g}, but the fastest client takes {:.3g} s, so nothing would be "
      "trained",
      deadline, fastest);
}

/// The server learns that a client has dropped out when its update would have come.
void Timeline::play_round() {
  const SystemModel& system = rules_.system;
  sampler_.draw(step_);
  const std::vector<std::int32_t> order = sampler_.order();
  const auto online = [this](std::int32_t client) { return is_online(client); };
  while (!order.empty() && std::ranges::none_of(order, online)) wait_for_next_period();
  const std::int64_t awaited = sampler_.is_poisson() ? std::ssize(order) : concurrent_;
  const double most = std::ceil(static_cast<double>(awaited) * (1 + system.extra_clients) - 1e-9);
  invited_.clear();
  std::vector<std::pair<double, std::int32_t>> returns;
  for (const std::int32_t client : order) {
    if (static_cast<double>(invited_.size()) >= most) break;
    if (!online(client) || (sampler_.is_poisson() && !sampler_.invites(client))) continue;
    invited_.push_back(client);
    returns.emplace_back(round_trip(client), client);
  }
  std::ranges::sort(invited_);
  std::ranges::stable_sort(returns, {}, &std::pair<double, std::int32_t>::first);
  turns_.clear();
  double length = 0;
  for (const auto& [seconds, client] : returns) {
    if (std::ssize(turns_) == awaited) break;
    length = system.deadline_seconds > 0 ? std::min(seconds, system.deadline_seconds) : seconds;
    if (length == seconds && !sampler_.drops_out(client)) turns_.push_back({client, step_ - 1});
  }
  usage.bytes_to_clients += std::ssize(invited_) * rules_.bytes_to_client;
  move_to(usage.virtual_seconds + length);
}

void Timeline::start_clients() {
  while (std::ssize(flights_) < concurrent_ && !idle_.empty()) {
    const RandomKey key = online_key_.with(-1 - static_cast<std::int64_t>(draws_++));
    std::swap(idle_[key.below(idle_.size(), 0)], idle_.back());
    const std::int32_t client = idle_.back();
    idle_.pop_back();
    if (!is_online(client)) {
      offline_.push_back(client);
      continue;
    }
    flights_.push_back({usage.virtual_seconds + round_trip(client), client, step_ - 1,
                        key.open_uniform(1) < rules_.participation.dropout});
    std::push_heap(flights_.begin(), flights_.end());
    usage.bytes_to_clients += rules_.bytes_to_client;
  }
}

/// A client whose update is in the buffer waits for the step, so a buffer has none twice.
void Timeline::fill_buffer() {
  std::ranges::copy(arrivals(), std::back_inserter(idle_));
  turns_.clear();
  const std::int64_t enrolled = std::ssize(idle_) + std::ssize(offline_) + std::ssize(flights_);
  const std::int64_t size =
      std::min(rules_.asynchrony.value_or(Asynchrony{}).buffer_for(concurrent_), enrolled);
  while (std::ssize(turns_) < size) {
    // Updates that arrive at one instant are all in before anyone starts.
    if (flights_.empty() || flights_.front().arrival > usage.virtual_seconds) start_clients();
    const double next_period = static_cast<double>(period_ + 1) * rules_.system.period_seconds;
    if (flights_.empty() || (std::ssize(flights_) < concurrent_ && !offline_.empty() &&
                             next_period < flights_.front().arrival)) {
      wait_for_next_period();
      continue;
    }
    std::pop_heap(flights_.begin(), flights_.end());
    const Flight flight = flights_.back();
    flights_.pop_back();
    move_to(flight.arrival);
    flight.is_lost ? idle_.push_back(flight.client)
                   : turns_.push_back({flight.client, flight.version, !flight.is_trained});
  }
  if (!rules_.trains_ahead || std::ranges::none_of(turns_, &Turn::trains)) return;
  for (Flight& flight : flights_) {
    if (!flight.is_lost && !std::exchange(flight.is_trained, true))
      turns_.push_back({flight.client, flight.version, true, false});
  }
}

MaskRing Timeline::ring() const {
  return {restarts_ ? arrivals() : invited(), arrivals(), ring_key().with(restarts_ ? 1 : 0)};
}

/// Where too few shares are left, those who reported mask their updates anew, and send them again.
void Timeline::count_masks() {
  const auto add_keys = [this](std::int64_t clients) {
    usage.bytes_to_server += clients * MaskRing::bytes_to_server(clients);
    usage.bytes_to_clients += clients * MaskRing::bytes_to_client(clients);
  };
  add_keys(std::ssize(invited()));
  restarts_ = false;
  const std::vector<std::int32_t> reporting = arrivals();
  if (reporting.empty() || ring().is_recoverable()) return;
  restarts_ = true;
  ++usage.masking_restarts;
  add_keys(std::ssize(reporting));
  usage.bytes_to_server += std::ssize(reporting) * rules_.bytes_to_server;
  double slowest = 0;
  for (const std::int32_t client : reporting)
    slowest = std::max(slowest, upload_seconds(profile(client)));
  move_to(usage.virtual_seconds + slowest);
}

}  // namespace fedbench
