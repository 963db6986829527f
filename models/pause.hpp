#pragma once

#include <functional>

namespace fedbench {

/// Long work asks it after each step, and on true returns unfinished, to be called again. Since it
/// is never asked before a step, every call gets further. An empty one never pauses.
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
