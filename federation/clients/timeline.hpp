// The virtual clock of one federation: who starts when, from which version of the model, and when
// the server steps. It follows from the keys and the clients' sizes, and never from a result. So
// every rank knows it ahead, and a resumed run plays it again instead of storing it.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "federation/aggregation/secure_aggregation.hpp"
#include "federation/aggregation/server_context.hpp"
#include "federation/clients/sampler.hpp"
#include "federation/clients/system_model.hpp"

namespace fedbench {

/// A client's part in one of the server's steps.
struct Turn {
  std::int32_t client;
  int version;          ///< The steps that the server had taken when the client started.
  bool trains = true;   ///< If not, it has trained in an earlier step.
  bool arrives = true;  ///< If not, it trains ahead of the step that takes its update.
};

class Timeline {
 public:
  struct Rules {
    SystemModel system;
    Participation participation;
    std::optional<Asynchrony> asynchrony;
    /// Whenever a step needs an update that is not trained yet, all that are under way train.
    bool trains_ahead = false;
    bool is_masked = false;
    std::int64_t bytes_to_server = 0;  ///< In one client's message, less any keys.
    std::int64_t bytes_to_client = 0;
    /// The forward FLOPs of a client's round, by its examples.
    std::function<double(std::int64_t)> forward_flops;
  };

  /// `sampler` is the timeline's own copy.
  Timeline(Rules rules, const ClientSource& clients, Sampler sampler, RandomKey key);

  /// Plays on to the end of that step of the server, from 1.
  void advance_to(int step);

  // These are about that step. The lists are in the order of the clients' numbers.
  [[nodiscard]] const std::vector<Turn>& turns() const { return turns_; }
  [[nodiscard]] const Turn& turn_of(std::int64_t client) const;
  [[nodiscard]] std::vector<std::int32_t> arrivals() const;
  /// Those whom a synchronous round invites; else the arrivals.
  [[nodiscard]] std::vector<std::int32_t> invited() const {
    return rules_.asynchrony ? arrivals() : invited_;
  }
  /// The ring whose masks are in the sum. If the round's own cannot be unmasked, it is a second
  /// one.
  [[nodiscard]] MaskRing ring() const;
  /// The versions that clients are yet to train from: after the step or, `with_own`, in it too.
  [[nodiscard]] std::set<int> versions(bool with_own) const;

  Usage usage;  ///< Up to that step's end.

 private:
  struct Flight {
    double arrival;
    std::int32_t client;
    int version;
    bool is_lost;
    bool is_trained = false;

    /// For a heap whose first is the earliest.
    bool operator<(const Flight& other) const {
      return std::pair(arrival, client) > std::pair(other.arrival, other.client);
    }
  };

  [[nodiscard]] ClientProfile profile(std::int32_t client) const {
    return rules_.system.profile(key_, client);
  }
  /// A client's time to send a message and, under masks, for the three exchanges around it.
  [[nodiscard]] double upload_seconds(const ClientProfile& client) const;
  /// From the server's call to the update's arrival.
  double round_trip(std::int32_t client);
  [[nodiscard]] bool is_online(std::int32_t client) const;
  void move_to(double seconds);
  void wait_for_next_period();
  void check_deadline();
  void play_round();
  void start_clients();
  void fill_buffer();
  void count_masks();
  [[nodiscard]] RandomKey ring_key() const { return key_.with("masks").with(step_); }

  Rules rules_;
  const ClientSource* clients_;
  Sampler sampler_;
  RandomKey key_;
  RandomKey online_key_;
  std::int64_t concurrent_ = 0;      ///< The clients that train at a time.
  std::vector<double> round_trips_;  ///< By client; 0 until it is needed.
  std::vector<bool> heard_;          ///< By client.
  int step_ = 0;
  std::int64_t period_ = 0;
  std::vector<Turn> turns_;
  std::vector<std::int32_t> invited_;
  bool restarts_ = false;

  // An asynchronous federation's clients are in one of these, or in the buffer.
  std::vector<Flight> flights_;
  std::vector<std::int32_t> idle_;
  std::vector<std::int32_t> offline_;  ///< Idle, and found to be so in this period.
  std::uint64_t draws_ = 0;
};

}  // namespace fedbench
