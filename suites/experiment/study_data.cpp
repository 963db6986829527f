#include "suites/experiment/study_data.hpp"

#include "core/error.hpp"
#include "datasets/data_kind.hpp"
#include "datasets/synthetic/shapes.hpp"
#include "mpi/message.hpp"
#include "runtime/unused_settings.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/reading_settings.hpp"

namespace fedbench {

void serialize(auto& archive, Cohort& x) {
  archive(x.features, x.values, x.labels, x.sites, x.site_of, x.groups, x.splits, x.classes,
          x.patient_ids, x.counts_validation);
}

namespace experiment {
namespace {

/// Only rank 0 reads the file, which other nodes may not see. An error names it.
template <class Read>
auto from_file(const RunContext& context, Read read) {
  return from_rank_0(context.world, [&] {
    try {
      return read();
    } catch (const InputError& error) {
      throw InputError("{}: {}", context.record.data, error.what());
    }
  });
}

Cohort load_table(GraphPlan& plan, ReadingOptions options, const RunContext& context) {
  options.many_classes = true;
  Cohort described;
  if (context.data.empty()) context.record.data = "a synthetic cohort";
  Cohort cohort = from_file(context, [&] {
    const int patients = context.settings.integer("data.synthetic_samples");
    Cohort read =
        context.data.empty()
            ? parse_cohort(synthetic_cohort_csv(patients, {}),
                           {.site = "site", .group_equal_rows = false, .many_classes = true})
            : read_cohort(context.data, options);
    record_reading(context, read.notes, read.classes);
    described = {.features = read.features, .encoding = read.encoding};
    return read;
  });
  plan.dataset = index_of(cohort);
  plan.dataset.location = context.record.data;
  plan.table.values = std::move(cohort.values);
  context.record.data_checksum = plan.dataset.checksum;
  return described;
}

}  // namespace

Cohort load_data(GraphPlan& plan, const RunContext& context) {
  const Settings& settings = context.settings;
  const ReadingOptions options = read_reading_options(settings);
  const std::string synthetic = context.data.empty() ? settings.text("data.synthetic") : "";
  const bool is_table = context.data.empty() ? synthetic == "patients" : from_file(context, [&] {
    return guess_kind(context.data, options) != DataKind::images;
  });
  const auto refuse = [&](std::initializer_list<std::string_view> keys, const char* needs) {
    for (const std::string_view key : keys) {
      if (key.empty()) continue;
      refuse_if_changed(context, std::string(key), needs);
      refuse_if_changed(context, fmt::format("sweep.{}", key), needs);
    }
  };
  if (is_table) {
    refuse({setting_of_images(options), "model.size", "model.width", "model.channels",
            "model.pixels", "train.augment"},
           "images, and the data is a table");
    return load_table(plan, options, context);
  }
  refuse({setting_of_tables(options), "data.scaling"}, "a table, and the data is images");
  const int count = settings.integer("data.synthetic_samples");
  plan.dataset = synthetic.empty()       ? scan_for_all_ranks(context)
                 : synthetic == "shapes" ? shapes_dataset(count)
                                         : phantom_dataset(count - count / 5, count / 5, {});
  name_data(context, plan.dataset);
  return {};
}

}  // namespace experiment
}  // namespace fedbench
