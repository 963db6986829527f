// Values between ranks that run the same build, as cereal's binary archives. A struct of plain
// numbers goes as its bytes. Any other needs cereal's `serialize`.
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/tuple.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "mpi/world.hpp"

namespace cereal {

template <class Archive, class T>
  requires(std::is_class_v<T> && std::is_aggregate_v<T> && std::is_trivially_copyable_v<T>)
void serialize(Archive& archive, T& value) {
  archive(binary_data(&value, sizeof(T)));
}

}  // namespace cereal

namespace fedbench {

template <class... T>
std::string to_bytes(const T&... values) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive{bytes}(values...);
  return std::move(bytes).str();
}

template <class T>
T from_bytes(std::string message) {
  std::istringstream bytes(std::move(message));
  T value{};
  cereal::BinaryInputArchive{bytes}(value);
  return value;
}

template <class T>
std::vector<T> each_from_bytes(std::vector<std::string> messages) {
  std::vector<T> all;
  all.reserve(messages.size());
  for (std::string& message : messages) all.push_back(from_bytes<T>(std::move(message)));
  return all;
}

/// Every rank's value, in rank order.
template <class T>
std::vector<T> gather(const World& world, const T& mine) {
  return each_from_bytes<T>(world.all_gather(to_bytes(mine)));
}

/// The same on rank 0, and nothing on the others.
template <class T>
std::vector<T> gather_on_rank_0(const World& world, const T& mine) {
  return each_from_bytes<T>(world.gather_on_rank_0(to_bytes(mine)));
}

/// Rank 0 calls `make`, for instance to read a file that other nodes may not see, and every rank
/// gets its result or its InputError.
template <class Make, class T = std::invoke_result_t<Make>>
T from_rank_0(const World& world, const Make& make) {
  T value{};
  world.together([&] {
    if (world.rank() == 0) value = make();
  });
  if (world.size() == 1) return value;
  std::string message = world.broadcast_text(world.rank() == 0 ? to_bytes(value) : "");
  return world.rank() == 0 ? value : from_bytes<T>(std::move(message));
}

}  // namespace fedbench
