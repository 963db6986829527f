#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>
#include <utility>

#include "cli/export/csv_text.hpp"
#include "cli/export/export_files.hpp"
#include "cli/pick_model.hpp"
#include "cli/weights_description.hpp"
#include "core/error.hpp"
#include "core/sha256.hpp"
#include "core/terminal_text.hpp"
#include "core/text.hpp"
#include "models/model_file.hpp"
#include "models/safetensors.hpp"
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
A `variant` with `channels=1` takes the luma, 0.299 R + 0.587 G + 0.114 B, and the first `mean` and `std`.

The outputs are logits. The prediction is the sum of each model's softmax times its `vote`.

    fedbench predict --weights FILE images/
)";

constexpr std::string_view kAboutTimm = R"(
The tensors have the names and layouts of timm's `timm_name`. At width 1 and with no `variant`, any
model but vgg16 loads as it is:

    model = timm.create_model(timm_name, num_classes=classes)
    model.load_state_dict(safetensors.torch.load_file(file))

`load` in `timm_models.py` also fits timm's layers to another width or variant, and removes the two hidden dense
layers of its vgg16. As a program, that file prints the vote of all the models:

    python timm_models.py a.png b.jpg
)";

constexpr std::string_view kAboutTableModel = R"(
`classes.csv` names the classes, and `inputs.csv` has the model's inputs in their order. An input is its
`column`'s number, or 1 and 0 for yes and no, or 1 where the column has that `level`. Fill a gap with
`fill`, subtract `mean` and divide by `deviation`; where that is 0, the input is 0. The file's metadata
has all this too.

    fedbench predict --weights FILE patients.csv
)";

constexpr std::string_view kAboutDenseLayers = R"(
The tensors are those of `torch.nn.Linear` layers `hidden.0`, `hidden.1` and so on, each followed by a
ReLU, and then `fc`. Two classes have one logit, whose sigmoid is the probability of class 1.
)";

constexpr std::string_view kAboutModelFiles = R"(
A model that came from a model file is one again: `model.file` takes it, and its tensors have the names
and shapes of the module that was exported. If it has one logit, that logit's sigmoid is class 1's probability.
)";

constexpr std::string_view kAboutTinyModels = R"(
`index.csv` says which federations each file holds. The tensors are named as in
`torch.nn.Sequential`. The study's page in fedbench's manual describes the network and its inputs.
)";

constexpr std::string_view kAboutStacks = R"(
Entry i of each tensor is the model of row i of `models.csv`. `scaling.csv` has the inputs of each
step in their order: fill a gap with `fill`, subtract `mean` and divide by `deviation`.
)";

ExportFile text_file(std::string name, std::string text) {
  return {std::move(name), [text = std::move(text)] { return text; }};
}

ExportFile weights_file(std::string name, const WeightStore& store, const std::string& sha256) {
  return {std::move(name),
          [source = store.checked_file(sha256)] { return read_whole_file(source); }};
}

/// What every README starts with.
std::string heading_of(const Record& record, std::string_view digest) {
  std::string text = fmt::format(
      "# Final models of a fedbench run\n\nSuite `{}`, digest `{}`.\n{}"
      "This is research software, not a diagnostic device.\n\nThe run's notes:\n\n",
      record.suite, digest, record.synthetic ? "They were trained on synthetic data.\n" : "");
  // As a block of code, since they quote the user's text.
  for (const std::string& note : record.notes) {
    for (const std::string& line : split_at(printable(note), '\n'))
      text += fmt::format("    {}\n", line);
  }
  return text;
}

bool is_outside_epsilon(const Record& record, std::string_view method) {
  return record.result_so_far("privacy").rows() > 0 && is_one_of(method, {"local", "central"});
}

constexpr std::string_view kNotPrivate =
    "\n**Epsilon does not cover the models of `local` and `central`, which are here.**\n";

Table classes_table(const Record& record) {
  Table table;
  for (const std::string& name : class_names(record)) {
    table.append({{"output", table.rows()}, {"class", name}});
  }
  return table;
}

std::vector<ExportFile> image_model_files(const Record& record, const WeightStore& store,
                                          std::string readme, bool non_private) {
  if (const std::string method = final_models(record).front().method;
      is_outside_epsilon(record, method)) {
    if (!non_private)
      throw InputError(
          "the run's epsilon does not cover the model of {}: give --non-private to export it",
          method);
    readme += kNotPrivate;
  }
  std::vector<ExportFile> files;
  Table index;
  const TableInputs inputs = TableInputs::of(record);
  bool in_timm = true;
  bool imported = false;
  for (FinalModel& model : final_models(record)) {
    model.spec.layers = layers_in(store.checked_file(model.sha256));
    imported |= !model.spec.layers.empty();
    const Architecture architecture =
        model.spec.layers.empty()
            ? find_architecture(model.spec.architecture)
            : Architecture{.name = model.spec.architecture, .smallest_input = 1};
    const Normalisation normalisation = normalisation_of(model.spec);
    in_timm = in_timm && !architecture.timm_name.empty();
    WeightsDescription about{model.spec, class_names(record), pixel_range_of(record), inputs};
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
                  {"pixel_range", about.pixel_range},
                  {"variant", to_text(model.spec.variant)}});
  }
  files.push_back(text_file("index.csv", csv_text(index)));
  files.push_back(text_file("classes.csv", csv_text(classes_table(record))));
  if (imported) readme += kAboutModelFiles;
  if (!inputs.features.empty()) {
    files.push_back(text_file("inputs.csv", csv_text(inputs.table())));
    files.push_back(text_file("README.md", fmt::format("{}{}{}", readme, kAboutTableModel,
                                                       imported ? "" : kAboutDenseLayers)));
    return files;
  }
  if (in_timm) files.push_back(text_file("timm_models.py", std::string(kTimmLoader)));
  files.push_back(text_file(
      "README.md", fmt::format("{}{}{}", readme, kAboutImageModels, in_timm ? kAboutTimm : "")));
  return files;
}

/// A weight file of the models `rows`, from a file whose tensors have one entry for each model.
std::string stacked_models(const std::filesystem::path& path, std::span<const std::size_t> rows,
                           std::size_t models) {
  SafetensorsFile file(path);
  std::vector<NamedTensor> tensors;
  std::deque<std::vector<float>> values;
  for (const auto& [name, entry] : file.entries()) {
    if (entry.shape.empty() || std::cmp_not_equal(entry.shape.front(), models))
      file.refuse("has other models than its record");
    const std::vector<float> all = file.read(name);
    const std::size_t size = all.size() / models;
    std::vector<float>& kept = values.emplace_back();
    for (const std::size_t row : rows)
      std::ranges::copy(std::span(all).subspan(row * size, size), std::back_inserter(kept));
    tensors.push_back({name, entry.shape, kept});
    tensors.back().shape.front() = std::ssize(rows);
  }
  return write_safetensors(tensors);
}

std::vector<ExportFile> surveillance_files(const Record& record, const WeightStore& store,
                                           std::string readme, bool non_private) {
  const Table& all = record.table("final");
  const Table& weights = record.table("weights");
  std::vector<std::size_t> rows;
  Table models;
  bool has_baselines = false;
  for (std::size_t row = 0; row < all.rows(); ++row) {
    const bool outside = is_outside_epsilon(record, all.texts("method")[row]);
    if (outside && !non_private) continue;
    has_baselines |= outside;
    rows.push_back(row);
    models.append_rows(all.slice(row, row + 1));
  }
  if (has_baselines) readme += kNotPrivate;
  const std::filesystem::path source = store.checked_file(weights.texts("sha256").at(0));
  const std::string bytes = rows.size() == all.rows() ? read_whole_file(source)
                                                      : stacked_models(source, rows, all.rows());
  Table index;
  index.append({{"file", "00.safetensors"},
                {"model", weights.texts("model").at(0)},
                {"models", rows.size()},
                {"sha256", Sha256().add(bytes).finish()}});
  return {text_file("00.safetensors", bytes), text_file("index.csv", csv_text(index)),
          text_file("models.csv", csv_text(models)),
          text_file("scaling.csv", csv_text(record.table("scaling"))),
          text_file("README.md", fmt::format("{}{}{}", readme, kAboutTinyModels, kAboutStacks))};
}

/// The index is the rows of the result table that names the weights.
std::vector<ExportFile> tiny_model_files(const Record& record, const WeightStore& store,
                                         const std::string& readme) {
  std::vector<ExportFile> files;
  Table index;
  for (const auto& [name, table] : record.results) {
    if (!table.has("sha256") || lacks_scores(record.status)) continue;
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
    const char* why = is_finished(record.status) ? "none has scores" : "it is unfinished";
    throw InputError("the record has no final models: {}", why);
  }
  files.push_back(text_file("index.csv", csv_text(index)));
  files.push_back(text_file("README.md", readme + std::string(kAboutTinyModels)));
  return files;
}

}  // namespace

std::vector<ExportFile> model_files(const Record& record, const WeightStore& store,
                                    std::string_view digest, bool non_private) {
  const std::string readme = heading_of(record, digest);
  if (is_one_of(record.suite, {"ensemble", "strategies", "experiment"}))
    return image_model_files(record, store, readme, non_private);
  if (record.status == RunStatus::complete && record.suite == "surveillance")
    return surveillance_files(record, store, readme, non_private);
  return tiny_model_files(record, store, readme);
}

}  // namespace fedbench
