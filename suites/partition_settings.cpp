#include "suites/partition_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "core/sha256.hpp"
#include "datasets/partition/partition_file.hpp"
#include "datasets/tables/sheet.hpp"
#include "mpi/message.hpp"

namespace fedbench {
namespace {

void read_listed(const RunContext& context, const Settings& settings, const DatasetIndex& dataset,
                 PartitionOptions& options) {
  const std::string file = settings.text("partition_file");
  if (file.empty()) settings.refuse("partition_file", "must name a table of samples and clients");
  std::tie(options.client_of, options.client_names) = from_rank_0(context.world, [&] {
    try {
      ReadingNotes notes;
      const std::string text = read_table_text(file, {.encoding = settings.text("data.encoding")});
      PartitionOptions listed = parse_partition_file(text, dataset, notes);
      for (const std::string& sentence : notes.sentences) {
        if (std::ranges::count(context.record.notes, sentence) == 0) context.note(sentence);
      }
      return std::pair(std::move(listed.client_of), std::move(listed.client_names));
    } catch (const InputError& error) {
      throw InputError("partition_file {}: {}", file, error.what());
    }
  });
  std::string& checksum = context.record.data_checksum;
  checksum = Sha256().add(checksum).add(std::as_bytes(std::span(options.client_of))).finish();
}

}  // namespace

void declare_partition(Schema& schema, const std::string& usual,
                       std::vector<std::string> more_kinds) {
  more_kinds.insert(more_kinds.end(),
                    {"iid", "dirichlet", "by_source", "labels", "quantity", "file"});
  const Setting::Condition drawn{
      "partition=dirichlet or partition=quantity", [](const Settings& settings, bool) {
        return settings.lists("partition", "dirichlet") || settings.lists("partition", "quantity");
      }};
  // clang-format off
  schema.add({
    Setting("partition", fmt::format("'{}'", usual), "How the samples are divided among the clients.")
        .one_of(std::move(more_kinds)),
    Setting("dirichlet_alpha", "0.5", "The lower, the more unevenly each class is divided.")
        .range(1e-6, 1e6).needs(drawn),
    Setting("dirichlet_cap", "false", "A client that has the mean size gets no more classes.")
        .when("partition", "dirichlet"),
    Setting("min_client_size", "10", "Clients are topped up to it, or to half the mean if less.")
        .range(0).needs(drawn).was("0"),
    Setting("labels_per_client", "2", "The classes that each client has.")
        .range(1, 1000).when("partition", "labels"),
    Setting("partition_file", "''", "A table with the columns sample and client.")
        .path().when("partition", "file")});
  // clang-format on
}

PartitionOptions read_partition(const RunContext& context, const Settings& settings,
                                std::string_view kind, const DatasetIndex& dataset, int clients) {
  PartitionOptions options{.kind = parse_partition_kind(kind),
                           .clients = clients,
                           .alpha = settings.real("dirichlet_alpha"),
                           .wanted_samples = settings.integer("min_client_size"),
                           .capped = settings.flag("dirichlet_cap"),
                           .labels_per_client = settings.integer("labels_per_client")};
  if (options.kind == PartitionKind::by_source) options.client_names = dataset.sources();
  if (options.kind == PartitionKind::file) read_listed(context, settings, dataset, options);
  if (!options.client_names.empty())
    options.clients = static_cast<int>(options.client_names.size());
  return options;
}

}  // namespace fedbench
