// Writes the study into the tables of tables.hpp.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "federation/ensemble/member_trainer.hpp"
#include "record/record.hpp"
#include "suites/ensemble/rounds.hpp"
#include "suites/ensemble/sites.hpp"

namespace fedbench::ensemble {

/// A model at a site, in a round.
struct Entry {
  std::string_view method;
  std::string model;
  int round;
  const Site& site;
  Ensemble ensemble;  ///< Its members' predictions must be cached for the splits that are written.
  int epochs = -1;
  Health health = Health::ok;
  Row clock;  ///< The columns of virtual time and traffic, if it has them.
};

class ResultsWriter {
 public:
  ResultsWriter(Record& record, const EnsemblePlan& plan, const Sites& sites,
                const PredictionCache& scores, bool with_names)
      : record_(record), plan_(plan), sites_(sites), scores_(scores), with_names_(with_names) {}

  void write_hospitals();
  void write_patients();
  void write_architectures(std::span<const std::filesystem::path> checkpoints);

  /// Writes the entry's scores on its selection and test splits, and returns the former.
  Candidate write_candidate(const Entry& entry);
  Metrics write_test(const Entry& entry);
  /// Writes an entry of all the hospitals together, with each test image's probabilities.
  void write_final(const Entry& entry);
  void write_kept(int round, int client, const Kept& kept);
  /// `files` has the hash of each member's file.
  void write_final_models(const Ensemble& global, std::span<const std::string> files);
  void write_jobs(int round, std::span<const TrainingJob> jobs, std::span<const Trained> trained);

 private:
  Table& table(std::string_view name) { return record_.results[std::string(name)]; }
  Metrics write_row(std::string_view name, const Entry& entry, std::string_view split);
  [[nodiscard]] const std::string& architecture(const Member& member) const {
    return plan_.models[member.model].spec.architecture;
  }

  Record& record_;
  const EnsemblePlan& plan_;
  const Sites& sites_;
  const PredictionCache& scores_;
  bool with_names_;
};

}  // namespace fedbench::ensemble
