#include "suites/imaging/image_data.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "datasets/images.hpp"
#include "mpi/message.hpp"
#include "mpi/world.hpp"

namespace fedbench {

Catalogue scan_for_all_ranks(const RunContext& context) {
  std::string message;
  context.world.together([&] {
    if (context.world.rank() != 0) return;
    const std::vector<std::byte> bytes = serialise_catalogue(scan_dataset(context.data));
    message.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  message = context.world.broadcast_text(std::move(message));
  return deserialise_catalogue(std::as_bytes(std::span(message)));
}

void name_data(const RunContext& context, const Catalogue& catalogue) {
  Record& record = context.record;
  record.synthetic = catalogue.synthetic();
  record.data = context.data.string();
  if (catalogue.storage == SampleFormat::phantom) record.data = "synthetic chest phantoms";
  if (catalogue.storage == SampleFormat::drawn_fundus) record.data = "synthetic fundus images";
  if (catalogue.storage == SampleFormat::drawn_shapes) record.data = "synthetic shapes";
  record.data_checksum = catalogue.checksum;
}

void list_unreadable(const Catalogue& catalogue, std::span<const SampleIndices> shards,
                     const World& world) {
  std::set<std::int32_t> share;
  for (const SampleIndices& shard : shards) {
    for (const std::int32_t sample : shard) {
      if (sample % world.size() == world.rank()) share.insert(sample);
    }
  }
  MessageWriter mine;
  for (const std::string& problem :
       find_unreadable(catalogue, SampleIndices(share.begin(), share.end()))) {
    mine.write(problem);
  }
  std::vector<std::string> problems;
  for (const std::string& message : world.all_gather(mine.bytes())) {
    for (MessageReader reader(message); !reader.done();) reader.read(problems.emplace_back());
  }
  std::ranges::sort(problems);
  refuse_unreadable(problems);
}

}  // namespace fedbench
