#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>

#include "cli/export/csv_text.hpp"
#include "cli/export/export_files.hpp"
#include "cli/pick_model.hpp"
#include "cli/weights_description.hpp"
#include "datasets/readers/text.hpp"
#include "kernels/error.hpp"
#include "kernels/sha256.hpp"
#include "models/zoo/cross_device.hpp"
#include "suites/reading_settings.hpp"

namespace fedbench {
namespace {

constexpr std::string_view kTimmLoader =
#include "timm_models.inc"
    ;

constexpr std::string_view kAboutImageModels = R"(
`index.csv` has a row for each model, and `classes.csv` names their outputs. Of two, output 1 is the
positive class. Each file's metadata also has its size, width, classes and normalisation.

To prepare an image, turn it upright as its EXIF says. If it has over 8 bits, map the row's
`pixel_range` to 0 and 255. Convert it to RGB and stretch it to `input_size` pixels square with Pillow's
bilinear filter. Do not crop it. Divide by 255, subtract the row's `mean` and divide by its `std`.
The outputs are logits. The prediction is the sum of each model's softmax times its `vote`.

    fedbench predict --weights FILE images/
)";

constexpr std::string_view kAboutTimm = R"(
The tensors have the names and layouts of timm's `timm_name`. At width 1, any model but vgg16 loads
as it is:

    model = timm.create_model(timm_name, num_classes=classes)
    model.load_state_dict(safetensors.torch.load_file(file))

`load` in `timm_models.py` also fits timm's layers to another width, and removes the two hidden dense
layers of its vgg16. As a program, that file prints the vote of all the models:

    python timm_models.py a.png b.jpg
)";

constexpr std::string_view kAboutTinyModels = R"(
`index.csv` says which federations each file holds. The tensors are named as in
`torch.nn.Sequential`. The study's page in fedbench's manual describes the network and its inputs.
)";

ExportFile text_file(std::string name, std::string text) {
  return {std::move(name), [text = std::move(text)] { return text; }};
}

ExportFile weights_file(std::string name, const WeightStore& store, const std::string& sha256) {
  return {std::move(name), [source = store.checked_file(sha256)] {
            std::ifstream input;
            input.exceptions(std::ios::failbit | std::ios::badbit);
            input.open(source, std::ios::binary);
            std::string bytes(std::filesystem::file_size(source), '\0');
            input.read(bytes.data(), std::ssize(bytes));
            return bytes;
          }};
}

ExportFile readme_file(const Record& record, std::string_view about) {
  return text_file(
      "README.md",
      fmt::format("# Final models of a fedbench run\n\nSuite `{}`, digest `{}`.\n{}"
                  "This is research software, not a diagnostic device.\n{}",
                  record.suite, record.digest(),
                  record.synthetic ? "They were trained on synthetic data.\n" : "", about));
}

Table classes_table(const Record& record) {
  Table table;
  for (const std::string& name : class_names(record)) {
    table.append({{"output", table.rows()}, {"class", name}});
  }
  return table;
}

std::vector<ExportFile> image_model_files(const Record& record, const WeightStore& store) {
  std::vector<ExportFile> files;
  Table index;
  bool in_timm = true;
  for (const FinalModel& model : final_models(record)) {
    const Architecture& architecture = find_architecture(model.spec.architecture);
    const Normalisation& normalisation = architecture.normalisation;
    in_timm = in_timm && architecture.name != zoo::kCrossDeviceCnn;
    WeightsDescription about{model.spec, class_names(record), pixel_range_of(record)};
    about.spec.input_size = std::max(model.spec.input_size, architecture.smallest_input);
    const auto bytes = [file = store.checked_file(model.sha256), about] {
      return described_weights(file, about);
    };
    files.push_back({fmt::format("{:02}-{}.safetensors", index.rows(), architecture.name), bytes});
    index.append({{"file", files.back().name},
                  {"method", model.method},
                  {"model", architecture.name},
                  {"timm_name", in_timm ? architecture.timm_name : ""},
                  {"classes", model.spec.classes},
                  {"input_size", about.spec.input_size},
                  {"width", model.spec.width},
                  {"mean", fmt::format("{}", fmt::join(normalisation.mean, " "))},
                  {"std", fmt::format("{}", fmt::join(normalisation.deviation, " "))},
                  {"vote", model.vote},
                  {"sha256", Sha256().add(bytes()).finish()},
                  {"stored_sha256", model.sha256},
                  {"pixel_range", about.pixel_range}});
  }
  files.push_back(text_file("index.csv", csv_text(index)));
  files.push_back(text_file("classes.csv", csv_text(classes_table(record))));
  if (in_timm) files.push_back(text_file("timm_models.py", std::string(kTimmLoader)));
  files.push_back(
      readme_file(record, fmt::format("{}{}", kAboutImageModels, in_timm ? kAboutTimm : "")));
  return files;
}

/// The index is the rows of the result table that names the weights.
std::vector<ExportFile> tiny_model_files(const Record& record, const WeightStore& store) {
  std::vector<ExportFile> files;
  Table index;
  for (const auto& [name, table] : record.results) {
    if (!table.has("sha256")) continue;
    for (std::size_t row = 0; row < table.rows(); ++row) {
      const std::string& sha256 = table.texts("sha256")[row];
      if (sha256.empty()) continue;  // It diverged.
      files.push_back(weights_file(fmt::format("{:02}.safetensors", files.size()), store, sha256));
      std::vector<Column> columns = table.slice(row, row + 1).columns();
      columns.insert(columns.begin(), {"file", std::vector{files.back().name}});
      index.append_rows(Table(std::move(columns)));
    }
  }
  if (files.empty()) {
    throw InputError(
        fmt::format("the record has no final models: {}",
                    record.status == RunStatus::complete ? "they diverged" : "it is unfinished"));
  }
  files.push_back(text_file("index.csv", csv_text(index)));
  files.push_back(readme_file(record, kAboutTinyModels));
  return files;
}

}  // namespace

std::vector<ExportFile> model_files(const Record& record, const WeightStore& store) {
  const bool images = is_one_of(record.suite, {"ensemble", "strategies"});
  return images ? image_model_files(record, store) : tiny_model_files(record, store);
}

}  // namespace fedbench
