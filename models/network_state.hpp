// A network's device memory and programs. Only the files of Network include this.
#pragma once

#include <map>

#include "models/compile/lowering.hpp"
#include "models/network.hpp"

namespace fedbench {

inline std::size_t float_bytes(std::int64_t count) { return count * sizeof(float); }

class Network::State {
 public:
  /// What a client's ops read of its progress. The host's copy is the one that counts between
  /// calls.
  struct Control {
    Feed feed;
    OptimiserClock clock;
    StepCorrection correction;
  };

  State(Stream& queue, Graph model, TrainingOptions training, int clients);

  /// Grows `buffer` to at least `bytes`. Nothing queued may still be using it.
  void reserve(Buffer& buffer, std::size_t bytes) const;
  /// A client's own floats in `weights` or `moments`.
  [[nodiscard]] float* own(const Buffer& buffer, int client) const {
    return buffer.as<float>() + client * stride_ / sizeof(float);
  }
  /// The floats between two clients' arrays of `count`.
  [[nodiscard]] std::int64_t gap(std::int64_t count) const {
    return static_cast<std::int64_t>(stride_ / sizeof(float)) - count;
  }
  [[nodiscard]] bool is_cohort() const { return controls.size() > 1; }

  void weights_changed();
  void start_afresh(int client);
  /// Adds the options' regulariser, at the current rate.
  void correct(const StepCorrection& given, int client);
  void scale_rate(double factor);
  /// Allocates the gradients and moments, which a network that only predicts never does, and zeroes
  /// the moments of those of the clients [first, end) that have started afresh.
  void ready_optimisers(int first, int end);

  /// Points the feeds at the epochs, and uploads the controls.
  void start_feeds(std::span<const ClientEpoch> epochs, bool balance_classes);
  [[nodiscard]] Feed* feed() const { return &device_controls_.as<Control>()->feed; }
  /// Waits for the steps, and takes over their losses and clocks.
  void download_controls();

  /// Decides whether the present weights predict folded, and folds them. It overwrites the feeds.
  void ready_prediction();
  std::vector<Step> steps(bool training, int batch);
  /// Queues the steps of the epochs, and advances their places. Returns false if it paused, which
  /// it may do after the last step too.
  bool run(bool training, std::span<const ClientEpoch> epochs, const Pause& pause);

  // DP-SGD: see private_steps.cpp.
  std::vector<Step> sample_steps();
  void take_private_step(double expected_batch, double deviation, RandomKey noise);

  Stream& stream;
  Graph graph;
  TrainingOptions options;
  Element element;
  bool recompute;
  std::int64_t first_kept;  ///< See first_kept_gradient.
  std::vector<Control> controls;
  std::vector<bool> optimiser_started;
  Buffer weights;
  Buffer kept;
  Buffer gradients;
  Buffer moments;
  Buffer probabilities;
  bool is_ready_to_predict = false;

 private:
  /// The temporaries of prediction or of training, planned for a full batch, and its programs.
  struct Mode {
    Arena arena;
    Buffer memory;
    /// Keyed by the batch size, and whether steps apply a StepCorrection.
    std::map<std::pair<int, bool>, std::unique_ptr<Program>> programs;
  };

  /// In a cohort, it is client 0's part of the slab.
  Buffer allocate_own(std::size_t bytes);
  [[nodiscard]] bool is_corrected() const;
  [[nodiscard]] Persistent persistent() const;
  [[nodiscard]] StepKind kind_of(bool training) const;
  [[nodiscard]] std::vector<float> balanced_weights(const ClientEpoch& epoch) const;
  Mode& mode_of(bool training);
  void ready_clipping();
  void launch(bool training, std::span<const int> rows);

  float full_rate_;
  std::size_t stride_ = 0;  ///< A cohort's slab has so many bytes for each client.
  std::size_t used_ = 0;
  Buffer slab_;
  Buffer device_controls_;
  Buffer squared_norm_;
  std::vector<StepCorrection> given_;
  std::vector<std::string> layers_;
  Buffer rounded_;
  Buffer folded_;
  Buffer zeros_;
  Buffer clip_;  ///< A StepCorrection that only clips.
  Buffer clipped_sum_;
  Buffer noise_;
  std::map<bool, std::unique_ptr<Program>> private_programs_;  ///< Keyed as the cohort's.
  Buffer orders_;
  Buffer class_weights_;
  DeviceImages probe_;
  bool folds_ = false;
  Mode prediction_;
  Mode folded_prediction_;
  Mode training_;
  std::unique_ptr<Program> fold_;
  std::map<bool, CohortProgram> cohort_programs_;  ///< Keyed as Mode's, less the batch size.
};

}  // namespace fedbench
