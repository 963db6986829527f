#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fedbench {

/// The address gave no answer, an error, or only a part of the file.
class TransferFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Hands the bytes at an address to `take`, piece by piece. What that throws ends the transfer.
void transfer(const std::string& address, const std::function<void(std::string_view)>& take);

}  // namespace fedbench
