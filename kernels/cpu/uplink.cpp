// What a client does to its update before it sends it: compression, and masks.
#include <openssl/evp.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <stdexcept>
#include <vector>

#include "kernels/cpu/kernels.hpp"
#include "kernels/server_formulas.hpp"

namespace fedbench::cpu {

/// A histogram of the magnitudes' upper bits finds the few among which the cut lies.
void run(const op::KeepLargest& op) {
  const std::int64_t count = op.updates.count;
  const int shift = count < 1 << 12 ? 31 : 19;
  std::vector<std::uint32_t> near;
  for (int row = 0; row < op.updates.rows; ++row) {
    float* weights = op.updates.own(row);
    const float* base = op.updates.base(row);
    float* residual = op.residual(row);
    const auto size = [=](std::int64_t i) {
      return magnitude_bits(weights[i] - base[i] + residual[i]);
    };
    std::vector<std::uint32_t> bins(std::size_t{1} << (31 - shift));
    for (std::int64_t i = 0; i < count; ++i) ++bins[size(i) >> shift];
    std::int64_t wanted = op.kept;
    std::size_t bin = bins.size() - 1;
    for (; bins[bin] < wanted; --bin) wanted -= bins[bin];
    near.clear();
    for (std::int64_t i = 0; i < count; ++i) {
      if (size(i) >> shift == bin) near.push_back(size(i));
    }
    std::ranges::nth_element(near, near.begin() + wanted - 1, std::greater());
    const std::uint32_t cut = near[wanted - 1];
    std::int64_t ties =
        wanted - std::ranges::count_if(near, [cut](std::uint32_t other) { return other > cut; });
    for (std::int64_t i = 0; i < count; ++i)
      keep_or_defer(size(i) > cut || (size(i) == cut && ties-- > 0), weights[i], base[i],
                    residual[i]);
  }
}

void run(const op::Quantise& op) {
  for (int row = 0; row < op.updates.rows; ++row) {
    float* weights = op.updates.own(row);
    const float* base = op.updates.base(row);
    for (std::int64_t first = 0; first < op.updates.count; first += op::Quantise::kBucket) {
      const std::int64_t end = std::min(first + op::Quantise::kBucket, op.updates.count);
      std::uint32_t largest = 0;
      for (std::int64_t i = first; i < end; ++i)
        largest = std::max(largest, magnitude_bits(weights[i] - base[i]));
      for (std::int64_t i = first; i < end;) {
        for (const std::uint32_t word : op.keys[row].words(i / 4)) {
          weights[i] = quantised(weights[i], base[i], largest, op.levels, word);
          ++i;
        }
      }
    }
  }
}

void run(const op::AddMask& op) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::int64_t kPiece = 1024;
  static constexpr std::array<unsigned char, kPiece * sizeof(std::uint64_t)> kZeros{};
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> cipher(EVP_CIPHER_CTX_new(),
                                                                          EVP_CIPHER_CTX_free);
  bool works = cipher && EVP_EncryptInit_ex(cipher.get(), EVP_chacha20(), nullptr,
                                            reinterpret_cast<const unsigned char*>(op.key.data()),
                                            kZeros.data()) == 1;
  std::array<std::uint64_t, kPiece> masks;  // NOLINT(*-member-init): small models make many calls.
  for (std::int64_t first = 0; works && first < op.count; first += kPiece) {
    const std::int64_t count = std::min(kPiece, op.count - first);
    int written = 0;
    works =
        EVP_EncryptUpdate(cipher.get(), reinterpret_cast<unsigned char*>(masks.data()), &written,
                          kZeros.data(), static_cast<int>(count * sizeof(std::uint64_t))) == 1;
    auto* sum = reinterpret_cast<std::uint64_t*>(op.sum + first);
    for (std::int64_t i = 0; i < count; ++i) sum[i] += op.subtract ? -masks[i] : masks[i];
  }
  if (!works) throw std::runtime_error("OpenSSL cannot run ChaCha20");
}

}  // namespace fedbench::cpu
