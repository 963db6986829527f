#include "suites/micro/baseline_file.hpp"

#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>

#include "core/error.hpp"

namespace fedbench::micro {

BaselineFile::BaselineFile(std::filesystem::path file, std::string_view command)
    : file_(std::move(file)) {
  constexpr std::size_t kLargest = std::size_t{16} << 20;  // The score of 10,000 ranks fits.
  std::string text(kLargest + 1, '\0');
  std::ifstream input(file_, std::ios::binary);
  const bool readable = input && !input.read(text.data(), std::ssize(text)).bad();
  require(readable, fmt::format("cannot be read: {}", std::strerror(errno)));
  text.resize(input.gcount());
  require(text.size() <= kLargest, "is over 16 MiB, too large for a baseline");
  json_ = nlohmann::json::parse(text, nullptr, false);
  require(json_.is_object(), fmt::format("is not a JSON object: make one with `{}`", command));
}

void BaselineFile::require(bool holds, std::string_view otherwise) const {
  if (!holds) throw InputError("the baseline {} {}", file_.string(), otherwise);
}

const nlohmann::json& member(const nlohmann::json& object, const char* key) {
  static const nlohmann::json kNull;
  return object.contains(key) ? object[key] : kNull;
}

bool is_above_zero(const nlohmann::json& value) {
  return value.is_number() && std::isnormal(value.get<double>()) && value > 0;
}

}  // namespace fedbench::micro
