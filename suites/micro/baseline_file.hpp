// The file that --baseline names, for `score` and `bench`.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

namespace fedbench::micro {

class BaselineFile {
 public:
  /// Throws InputError unless the file has a JSON object. `command` is the one that makes it.
  BaselineFile(std::filesystem::path file, std::string_view command);

  /// Copying or printing a part of it recurses, so a deeply nested one would exhaust the stack.
  [[nodiscard]] const nlohmann::json& json() const { return json_; }

  /// Throws InputError, "the baseline FILE `otherwise`".
  void require(bool holds, std::string_view otherwise) const;

 private:
  std::filesystem::path file_;
  /// Not ordered_json, which searches and copies its members as it grows.
  nlohmann::json json_;
};

/// The value of `key`, or null if `object` is no object or lacks it.
const nlohmann::json& member(const nlohmann::json& object, const char* key);
bool is_above_zero(const nlohmann::json& value);

}  // namespace fedbench::micro
