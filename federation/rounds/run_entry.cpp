#include "federation/rounds/run_entry.hpp"

#include <utility>

namespace fedbench {

void RunEntry::save_position(Checkpointer& checkpoints) const {
  Snapshot position;
  run.save_position(position);
  position.put_integer("diverged", report.diverged ? 1 : 0);
  position.put_integer("bytes_to_server", report.bytes_to_server);
  position.put_integer("bytes_to_clients", report.bytes_to_clients);
  position.put_real("training_seconds", report.training_seconds);
  position.put_real("fit_seconds", report.fit_seconds);
  std::vector<std::int64_t> sizes;  // 0 for a piece that has not ended.
  std::vector<float> values;
  for (const auto& [probabilities, ended] : pieces) {
    sizes.push_back(ended ? std::ssize(probabilities) : 0);
    if (ended) values.insert(values.end(), probabilities.begin(), probabilities.end());
  }
  position.put("pieces/size", std::move(sizes));
  position.put("pieces/probabilities", std::move(values));
  checkpoints.put(run.prefix() + "position", position);
}

bool RunEntry::restore_position(const Checkpointer& checkpoints) {
  if (!checkpoints.has(run.prefix() + "position")) return false;
  const Snapshot position = checkpoints.load(run.prefix() + "position");
  run.restore_position(position);
  report.diverged = position.integer("diverged") != 0;
  report.bytes_to_server = position.integer("bytes_to_server");
  report.bytes_to_clients = position.integer("bytes_to_clients");
  report.training_seconds = position.real("training_seconds");
  report.fit_seconds = position.real("fit_seconds");
  if (run.closed()) {
    report.round = run.round();
    report.trained = run.trainings();
  }
  Pieces<float> values(position, "pieces/probabilities");
  for (const std::int64_t size : position.get<std::int64_t>("pieces/size")) {
    pieces.push_back({values.take(size), size > 0});
  }
  return true;
}

}  // namespace fedbench
