// A method run's state in a checkpoint. The server's file and each site's have the round of their
// last change in their names, so that one is written only once.
#include <fmt/format.h>

#include <utility>

#include "federation/rounds/active_run.hpp"

namespace fedbench {

std::string ActiveRun::name_in_round(std::string_view part) const {
  return fmt::format("{}round/{}/{}", prefix_, round_, part);
}

std::string ActiveRun::server_name() const {
  return fmt::format("{}server/{}", prefix_, closed_ ? round_ : round_ - 1);
}

std::string ActiveRun::site_name(std::size_t site) const {
  return fmt::format("{}site/{}/{}", prefix_, site, sites_[site].last_round);
}

void ActiveRun::save_position(Snapshot& position) const {
  std::vector<std::int32_t> last_rounds;
  last_rounds.reserve(sites_.size());
  for (const Site& site : sites_) last_rounds.push_back(site.last_round);
  std::vector<std::int32_t> turns;
  std::vector<double> losses;
  std::vector<std::int32_t> sound;
  std::vector<double> seconds;
  for (int turn = 0; turn < std::ssize(results_); ++turn) {
    if (!results_[turn]) continue;
    turns.push_back(turn);
    losses.push_back(results_[turn]->loss);
    sound.push_back(results_[turn]->sound ? 1 : 0);
    seconds.push_back(results_[turn]->seconds);
  }
  position.put_integer("round", round_);
  position.put_integer("closed", closed_ ? 1 : 0);
  position.put("sites/last_round", std::move(last_rounds));
  position.put("turns/number", std::move(turns));
  position.put("turns/loss", std::move(losses));
  position.put("turns/sound", std::move(sound));
  position.put("turns/seconds", std::move(seconds));
}

void ActiveRun::restore_position(const Snapshot& position) {
  round_ = static_cast<int>(position.integer("round")) - 1;
  next_round();
  closed_ = position.integer("closed") != 0;
  Pieces<std::int32_t> last_rounds(position, "sites/last_round");
  for (Site& site : sites_) site.last_round = last_rounds.next();
  Pieces<double> losses(position, "turns/loss");
  Pieces<std::int32_t> sound(position, "turns/sound");
  Pieces<double> seconds(position, "turns/seconds");
  for (const std::int32_t turn : position.get<std::int32_t>("turns/number")) {
    results_.at(turn) = {losses.next(), sound.next() != 0, seconds.next()};
  }
}

void ActiveRun::save_arrays(const World& world, Checkpointer& checkpoints,
                            std::vector<DeskWork>& work) {
  const auto put = [&](const std::string& name, std::function<Snapshot(ClientDesk&)> read) {
    work.emplace_back([&checkpoints, name, read = std::move(read)](ClientDesk& desk) {
      checkpoints.put(name, read(desk));
    });
  };
  // Until its first round closes, a server is as `start` makes it.
  const bool server_changed = server_ && (closed_ || round_ > 1);
  if (server_changed && index_ % world.size() == world.rank() && !checkpoints.keep(server_name())) {
    put(server_name(), [this](ClientDesk& desk) { return server_->save_state(desk.stream); });
  }
  for (std::size_t index = 0; index < sites_.size(); ++index) {
    const Site& site = sites_[index];
    if (site.rank != world.rank() || !site.trained() || checkpoints.keep(site_name(index)))
      continue;
    put(site_name(index), [this, &site](ClientDesk& desk) {
      Snapshot state;
      site.state.save(needs_.client_state, desk.stream, state);
      if (site.optimiser.bytes() > 0) {
        desk.network.restore_optimiser(site.optimiser);
        put_optimiser(state, desk.network);
      }
      return state;
    });
  }
  if (closed_) return;

  if (server_ && server_->has_sums()) {
    put(name_in_round(fmt::format("sums/{}", world.rank())),
        [this](ClientDesk& desk) { return server_->save_sums(desk.stream); });
  }
  for (const auto& [turn, job] : own_turns_) {
    if (job.begun()) work.emplace_back([paused = &job](ClientDesk&) { paused->save(); });
    const std::string name = name_in_round(fmt::format("model/{}", turn));
    if (!needs_.every_model || !has_ended(turn) || checkpoints.keep(name)) continue;
    put(name, [model = server_->held_model(turn)](ClientDesk& desk) {
      Snapshot state;
      state.put("weights", VectorOps(desk.stream).read(model));
      return state;
    });
  }
}

void ActiveRun::restore_arrays(const World& world, const Checkpointer& checkpoints,
                               std::vector<DeskWork>& work) {
  const auto load = [&](const std::string& name,
                        std::function<void(const Snapshot&, ClientDesk&)> write) {
    work.emplace_back([&checkpoints, name, write = std::move(write)](ClientDesk& desk) {
      write(checkpoints.load(name), desk);
      desk.stream.synchronise();
    });
  };
  if (server_ && (closed_ || round_ > 1)) {
    load(server_name(), [this](const Snapshot& state, ClientDesk& desk) {
      server_->restore_state(state, desk.stream);
    });
  }
  for (std::size_t index = 0; index < sites_.size() && !needs_.client_state.empty(); ++index) {
    Site& site = sites_[index];
    if (!site.trained()) continue;
    if (site.rank < 0) site.rank = (site.client == kServer ? index_ : site.client) % world.size();
    if (site.rank != world.rank()) continue;
    load(site_name(index), [this, &site](const Snapshot& state, ClientDesk& desk) {
      site.state.restore(needs_.client_state, desk.stream, state);
      if (!state.has("moments")) return;
      restore_optimiser(state, desk.network);
      desk.network.save_optimiser(site.optimiser);
    });
  }
  if (closed_) return;

  // The sums are exact, so it does not matter which rank takes over which.
  int dealt = index_;
  for (const std::string& name : checkpoints.names(name_in_round("sums/"))) {
    if (dealt++ % world.size() != world.rank()) continue;
    load(name,
         [this](const Snapshot& sums, ClientDesk& desk) { server_->add_sums(sums, desk.stream); });
  }
  for (const auto& [turn, job] : own_turns_) {
    if (!needs_.every_model || !has_ended(turn)) continue;
    load(name_in_round(fmt::format("model/{}", turn)),
         [model = server_->held_model(turn)](const Snapshot& state, ClientDesk& desk) {
           VectorOps(desk.stream).write(model, state.get<float>("weights", model.count));
         });
  }
}

}  // namespace fedbench
