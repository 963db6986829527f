// A federation's clients: stored, or generated when they train.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace fedbench {

/// Any thread may ask for any client, and always gets the same answer.
class ClientSource {
 public:
  virtual ~ClientSource() = default;

  [[nodiscard]] virtual std::int64_t clients() const = 0;
  [[nodiscard]] virtual std::int32_t examples(std::int64_t client) const = 0;
  /// Whether a round may invite it.
  [[nodiscard]] virtual bool is_enrolled(std::int64_t client) const { return examples(client) > 0; }
};

struct RowRange {
  std::int32_t first = 0;
  std::int32_t count = 0;
};

/// Each client has a range of the rows of some table.
class StoredClients final : public ClientSource {
 public:
  explicit StoredClients(std::vector<RowRange> ranges) : rows(std::move(ranges)) {}

  [[nodiscard]] std::int64_t clients() const override { return std::ssize(rows); }
  [[nodiscard]] std::int32_t examples(std::int64_t client) const override {
    return rows[client].count;
  }

  std::vector<RowRange> rows;
};

/// A client exists only while it trains. Counting its examples costs about as much as making them.
class GeneratedClients : public ClientSource {
 public:
  /// A client's number of examples, for resource estimates.
  struct Size {
    double mean = 0;
    double variance = 0;
    double most = 0;
  };

  [[nodiscard]] bool is_enrolled(std::int64_t /*client*/) const final { return true; }
  /// Appends the client's `examples`, each as 2 * (its row of the features) + its label.
  virtual void append_examples(std::int64_t client, std::vector<std::int32_t>& list) const = 0;
  [[nodiscard]] virtual Size expected_size() const = 0;
};

}  // namespace fedbench
