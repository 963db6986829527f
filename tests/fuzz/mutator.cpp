// libFuzzer's mutations seldom make a number in a text header huge, and then shift the bytes after
// it, so that the header's stated length is wrong. This one takes the room from the padding.
#include <algorithm>
#include <cstdint>
#include <string>

#include "kernels/random.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace {

/// Near a power of two, since that is where limits lie and products wrap.
std::string some_number(fedbench::RandomKey key) {
  const std::uint64_t bits = key.below(key.below(2, 1) == 0 ? 16 : 64, 2);
  return std::to_string((std::uint64_t{1} << bits) + key.below(3, 3) - 1);
}

void replace_a_number(std::string& text, fedbench::RandomKey key) {
  constexpr const char* kDigits = "0123456789";
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  const auto digits = std::ranges::count_if(text, is_digit);
  if (digits == 0) return;
  std::size_t begin = text.find_first_of(kDigits);
  for (auto skipped = key.below(digits, 4); skipped > 0; --skipped) {
    begin = text.find_first_of(kDigits, begin + 1);
  }
  const std::size_t size = text.size();
  text.replace(begin, text.find_first_not_of(kDigits, begin) - begin, some_number(key));
  const std::size_t growth = std::max(text.size(), size) - size;
  const std::size_t padding = text.find(std::string(growth + 2, ' '), begin);
  if (padding == std::string::npos) return;
  text.replace(padding, growth, size + growth - text.size(), ' ');
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  const fedbench::RandomKey key{seed};
  if (key.below(4, 0) > 0) return LLVMFuzzerMutate(data, size, room);
  std::string text(data, data + size);
  replace_a_number(text, key);
  return text.copy(reinterpret_cast<char*>(data), room);
}
