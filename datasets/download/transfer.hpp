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

/// Downloads `address` from byte `had` on, and calls `take` with each piece. An exception from
/// `take` ends the transfer. After a transient failure it resumes, with growing delays. A `token`
/// goes to that host alone, not to one that it redirects to.
void transfer(const std::string& address, const std::string& token, std::uint64_t had,
              const std::function<void(std::string_view)>& take);

/// `text` with "***" for the user and password of the URL in it.
std::string without_passwords(std::string text);

}  // namespace fedbench
