#pragma once

#include <cstdint>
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

/// Hands the bytes at an address, after the first `had`, to `take`, piece by piece. What that
/// throws ends the transfer. After a failure that may pass, it waits ever longer and goes on from
/// there. A `token` goes to that host alone, not to one that it redirects to.
void transfer(const std::string& address, const std::string& token, std::uint64_t had,
              const std::function<void(std::string_view)>& take);

/// With "***" for the user and password of the address in it.
std::string without_passwords(std::string text);

}  // namespace fedbench
