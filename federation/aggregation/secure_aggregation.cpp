#include "federation/aggregation/secure_aggregation.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>

namespace fedbench {
namespace {

constexpr std::int64_t kKeyBytes = sizeof(Secret);
/// A share of each of two secrets, and the tag of the cipher that hides them from the server.
constexpr std::int64_t kSealedShareBytes = 2 * kKeyBytes + 16;

Secret secret_of(RandomKey key) {
  const std::array words{key.words(0), key.words(1)};
  return std::bit_cast<Secret>(words);
}

using KeyPair = std::shared_ptr<EVP_PKEY>;

KeyPair key_pair(const Secret& secret) {
  return {EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, secret.data(), secret.size()),
          EVP_PKEY_free};
}

/// X25519, which gives both sides the same secret. It reads only the public half of `other`.
Secret agree(const KeyPair& own, const KeyPair& other) {
  const std::shared_ptr<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new(own.get(), nullptr),
                                              EVP_PKEY_CTX_free);
  Secret shared{};
  std::size_t size = shared.size();
  if (!context || EVP_PKEY_derive_init(context.get()) != 1 ||
      EVP_PKEY_derive_set_peer(context.get(), other.get()) != 1 ||
      EVP_PKEY_derive(context.get(), shared.data(), &size) != 1) {
    throw std::runtime_error("OpenSSL cannot run X25519");
  }
  return shared;
}

/// AES's field, in which 3 generates every element but 0.
struct Field256 {
  std::array<std::uint8_t, 255> power{};
  std::array<int, 256> logarithm{};

  constexpr Field256() {
    for (int exponent = 0, value = 1; exponent < 255; ++exponent) {
      power.at(exponent) = value;
      logarithm.at(value) = exponent;
      value ^= value << 1 ^ (value >= 128 ? 0x11B : 0);
    }
  }
  /// a * b / divisor
  [[nodiscard]] std::uint8_t product(int a, int b, int divisor = 1) const {
    return a == 0 || b == 0 ? 0
                            : power[(logarithm[a] + logarithm[b] + 255 - logarithm[divisor]) % 255];
  }
};
constexpr Field256 kField;

/// Shamir's shares, byte by byte: share i is a random polynomial's value at i + 1.
std::vector<Secret> split(const Secret& secret, std::size_t count, std::size_t needed,
                          RandomKey key) {
  std::vector<Secret> shares(count);
  for (std::size_t term = needed; term-- > 0;) {
    const Secret coefficient =
        term == 0 ? secret : secret_of(key.with(static_cast<std::int64_t>(term)));
    for (int x = 1; Secret & share : shares) {
      for (std::size_t i = 0; i < share.size(); ++i)
        share[i] = kField.product(share[i], x) ^ coefficient[i];
      ++x;
    }
  }
  return shares;
}

/// Lagrange's value at 0.
Secret join(const std::map<int, Secret>& shares) {
  Secret secret{};
  for (const auto& [x, share] : shares) {
    int weight = 1;
    for (const auto& other : shares) {
      if (other.first != x) weight = kField.product(weight, other.first, other.first ^ x);
    }
    for (std::size_t i = 0; i < share.size(); ++i) secret[i] ^= kField.product(share[i], weight);
  }
  return secret;
}

}  // namespace

MaskRing::MaskRing(std::span<const std::int32_t> invited, std::span<const std::int32_t> reporting,
                   RandomKey key)
    : key_(key) {
  for (const std::int32_t client : shuffled({invited.begin(), invited.end()}, key.with("ring")))
    reports_.push_back(std::ranges::binary_search(reporting, client));
}

int MaskRing::degree(std::int64_t clients) {
  if (clients < 2) return 0;
  return static_cast<int>(
      std::min<std::int64_t>(clients - 1, 2 * std::bit_width<std::uint64_t>(clients - 1)));
}

/// Two public keys, the sealed shares, and then one share of each holder's secrets.
std::int64_t MaskRing::bytes_to_server(std::int64_t clients) {
  return 3 * kKeyBytes + degree(clients) * (kSealedShareBytes + kKeyBytes);
}

/// Each neighbour's public keys, its sealed shares, and whether it has reported.
std::int64_t MaskRing::bytes_to_client(std::int64_t clients) {
  return degree(clients) * (2 * kKeyBytes + kSealedShareBytes + 1);
}

std::vector<int> MaskRing::holders(int place) const {
  const auto size = static_cast<int>(reports_.size());
  std::vector<int> places(degree(size) + 1);
  for (int i = 0; i < std::ssize(places); ++i)
    places[i] = (place + size + (i % 2 == 1 ? (i + 1) / 2 : -i / 2)) % size;
  return places;
}

bool MaskRing::is_recoverable() const {
  for (int place = 0; place < std::ssize(reports_); ++place) {
    const std::vector<int> all = holders(place);
    if (2 * std::ranges::count_if(all, [this](int holder) { return reports_[holder]; }) <=
        std::ssize(all))
      return false;
  }
  return true;
}

/// The secret as the server gets it back, from the shares of the holders that report.
Secret MaskRing::recovered(const Secret& secret, int place) const {
  const std::vector<int> all = holders(place);
  const std::size_t needed = all.size() / 2 + 1;
  const std::vector<Secret> shares =
      split(secret, all.size(), needed, key_.with("shares").with(place));
  std::map<int, Secret> answers;
  for (int index = 0; index < std::ssize(all) && answers.size() < needed; ++index) {
    if (reports_[all[index]]) answers[index + 1] = shares[index];
  }
  return join(answers);
}

void MaskRing::play(int first, int step,
                    const std::function<void(const Secret&, bool)>& mask) const {
  const auto private_key = [this](int place) { return secret_of(key_.with("pair").with(place)); };
  std::map<int, KeyPair> published;
  const auto key_of = [&](int place) {
    KeyPair& pair = published[place];
    return pair ? pair : pair = key_pair(private_key(place));
  };
  for (int place = first; place < std::ssize(reports_); place += step) {
    if (reports_[place]) {  // Its own mask hides it even from a server that learns its key.
      const Secret own = secret_of(key_.with("self").with(place));
      mask(own, false);
      mask(recovered(own, place), true);
    }
    // The server stands in for a client that has dropped out, whose neighbours' masks are in the
    // sum.
    const KeyPair own =
        reports_[place] ? key_of(place) : key_pair(recovered(private_key(place), place));
    for (const int other : holders(place)) {
      if (other != place && (reports_[place] || reports_[other]))
        mask(agree(own, key_of(other)), other < place);
    }
  }
}

}  // namespace fedbench
