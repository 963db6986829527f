// The parts of a forecast that the suites with CNNs share.
#pragma once

#include <span>
#include <vector>

#include "datasets/dataset_index.hpp"
#include "kernels/device.hpp"
#include "models/network_cost.hpp"
#include "runtime/estimate.hpp"

namespace fedbench {

/// One network, as a worker holds it.
class NetworkSize {
 public:
  NetworkSize(const Graph& graph, const TrainingOptions& options, const StreamOptions& stream);

  /// Once it has trained on so many images.
  [[nodiscard]] double least(double images) const;
  [[nodiscard]] double worst(const Layout& layout) const;

 private:
  double batch_;
  TrainingBytes training_;
  double device_bytes_;
  double cpu_workspace_;
};

/// A job of the first round.
struct FirstJob {
  int rank = 0;
  int network = 0;
  double images = 0;
};

/// The networks of a rank's `workers`, with the libraries' memory for them.
void add_network_needs(Needs& needs, std::span<const NetworkSize> networks,
                       std::span<const FirstJob> jobs, int workers, const Layout& layout);
/// `most` is the decoded bytes that a rank may come to hold, and `first` what each starts with.
void add_image_needs(Needs& needs, double most, std::vector<double> first, const Layout& layout);

/// One job of so many epochs.
JobGroup training_job(const NetworkFlops& flops, int batch, double images, double epochs);
/// Prediction pads its last batch.
double prediction_flops(const NetworkFlops& flops, int batch, double images);

/// The weights alone, and a safetensors file of them at most.
double weight_bytes(const Graph& graph);
double file_bytes(const Graph& graph);
/// The length of the longest name of a sample.
double longest_name(const DatasetIndex& dataset);

}  // namespace fedbench
