#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/settings_text.hpp"
#include "core/error.hpp"
#include "core/number_text.hpp"
#include "core/text_table.hpp"
#include "datasets/download/downloads.hpp"
#include "federation/strategies/strategy.hpp"
#include "kernels/devices/devices.hpp"
#include "models/architectures.hpp"
#include "runtime/study.hpp"

namespace fedbench {
namespace {

void print_section(std::string_view title, const std::vector<TextRow>& rows) {
  fmt::print("{}\n{}", title, align_columns(rows, rows.front().size()));
}

TextRow device_row(const DeviceInfo& device) {
  std::vector<std::string_view> precisions(device.precisions.size());
  std::ranges::transform(device.precisions, precisions.begin(),
                         [](Precision precision) { return name_of(precision); });
  return {std::string(name_of(device.kind)),
          fmt::format("{}; {}", device.model, fmt::join(precisions, ", "))};
}

std::vector<TextRow> variant_rows() {
  std::vector<TextRow> rows;
  const auto add = [&rows](const char* device, const VariantNames& variants) {
    for (const auto& [op, names] : variants) {
      rows.push_back({device, "kernel." + op, fmt::format("default, {}", fmt::join(names, ", "))});
    }
  };
  add("cpu", choose_device("cpu").device->info().variants);
  try {
    add("cuda", cuda_variants());
  } catch (const InputError&) {
    rows.push_back({"cuda", "", "none: the CUDA module does not load"});
  }
  return rows;
}

}  // namespace

void list_command(const ListOptions& options) {
  if (options.reference) return fmt::print("{}", settings_reference());
  if (!options.suite.empty())
    return fmt::print("{}", config_text(find_suite(options.suite), options.preset));
  std::vector<TextRow> studies;
  std::vector<TextRow> presets;
  for (const Suite& suite : Registry<Suite>::all()) {
    studies.push_back({std::string(suite.name), std::string(suite.summary)});
    if (!suite.paper.empty()) studies.push_back({"", fmt::format("\"{}\"", suite.paper)});
    for (const Preset& preset : suite.presets) {
      presets.push_back({std::string(suite.name), preset.name, std::string(preset.summary())});
    }
  }
  print_section("Suites", studies);
  print_section("\nPresets", presets);

  std::vector<TextRow> models;
  for (const Architecture& model : Registry<Architecture>::all()) {
    models.push_back({std::string(model.name),
                      model.timm_name.empty() ? "" : fmt::format("timm's {}", model.timm_name),
                      fmt::format("from {} px", model.smallest_input)});
  }
  print_section("\nModels", models);

  std::vector<TextRow> strategies;
  for (const Method& method : Registry<Method>::all()) {
    std::vector<std::string> settings;
    for (const auto& setting : method.completed({})) settings.push_back(setting.first);
    strategies.push_back({std::string(method.name), std::string(method.summary),
                          fmt::format("{}", fmt::join(settings, ", "))});
  }
  print_section("\nStrategies", strategies);

  std::vector<TextRow> fetchable;
  for (const Download& download : downloads()) {
    fetchable.push_back(
        {download.name, format_bytes(static_cast<double>(download.bytes)), download.summary});
  }
  fetchable.push_back({std::string(kImageNetWeights), "", "All those weights"});
  print_section("\nDownloads", fetchable);

  print_section("\nKernel variants", variant_rows());

  const ChosenDevice best = gpu_if_usable();
  print_section("\nDevices",
                {device_row(choose_device("cpu").device->info()),
                 best.device ? device_row(best.device->info()) : TextRow{"cuda", best.reason}});
}

}  // namespace fedbench
