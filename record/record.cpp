#include "record/record.hpp"

#include <fmt/format.h>

#include <array>

#include "core/error.hpp"

namespace fedbench {

std::string_view name_of(RunStatus status) {
  constexpr std::array kNames{"running",  "interrupted", "failed",
                              "complete", "diverged",    "overflow"};
  return kNames.at(static_cast<std::size_t>(status));
}

const Table& Record::table(std::string_view name) const {
  for (const Tables* tables : {&results, &measurements}) {
    if (const auto found = tables->find(name); found != tables->end()) return found->second;
  }
  throw InputError("the record has no table \"{}\"", name);
}

const Table& Record::result_so_far(std::string_view name) const {
  static const Table kEmpty;
  return results.contains(name) ? table(name) : kEmpty;
}

Row variant_column(const ModelSpec& spec) {
  const std::string text = to_text(spec.variant);
  return text.empty() ? Row{} : Row{{"variant", text}};
}

ModelSpec spec_in(const Table& table, std::size_t row) {
  return {.architecture = table.texts("model")[row],
          .classes = static_cast<int>(table.integers("classes")[row]),
          .input_size = static_cast<int>(table.integers("input_size")[row]),
          .width = table.reals("width")[row],
          .variant = parse_variant(table.has("variant") ? table.texts("variant")[row] : "")};
}

void add_final_model(Record& record, const FinalModel& model) {
  record.results["models"].append(Row{{"method", model.method},
                                      {"model", model.spec.architecture},
                                      {"classes", model.spec.classes},
                                      {"input_size", model.spec.input_size},
                                      {"width", model.spec.width},
                                      {"vote", model.vote},
                                      {"sha256", model.sha256}} +
                                  variant_column(model.spec));
}

std::vector<FinalModel> final_models(const Record& record) {
  const auto all = record.results.find("models");
  if (all == record.results.end() || all->second.rows() == 0) {
    throw InputError("the record has no final models: {}",
                     is_finished(record.status)
                         ? "all diverged, or it is of surveillance or symptoms, whose weights "
                           "`fedbench export --models` writes"
                         : fmt::format("its status is {}", name_of(record.status)));
  }
  const std::string& method = all->second.texts("method").front();
  const Table table = all->second.where({{"method", method}});
  std::vector<FinalModel> models;
  models.reserve(table.rows());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    models.push_back(
        {method, spec_in(table, row), table.reals("vote")[row], table.texts("sha256")[row]});
  }
  return models;
}

}  // namespace fedbench
