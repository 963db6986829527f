#pragma once

#include <functional>

namespace fedbench {

/// Long work calls `wanted` after each step and, if true, returns unfinished, to be called again.
/// It never asks before a step, so every call makes progress. An empty Pause never pauses.
class Pause {
 public:
  Pause() = default;
  explicit Pause(std::function<bool()> wanted) : wanted_(std::move(wanted)) {}

  [[nodiscard]] bool possible() const { return static_cast<bool>(wanted_); }
  [[nodiscard]] bool wanted() const { return wanted_ && wanted_(); }

 private:
  std::function<bool()> wanted_;
};

}  // namespace fedbench
