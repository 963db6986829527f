// A federation's clients: stored, or made when they train (streamed_clients.hpp).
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
  /// Whether a round may invite it.
  [[nodiscard]] virtual bool is_enrolled(std::int64_t client) const = 0;
  /// The examples that the virtual clock charges it for.
  [[nodiscard]] virtual std::int64_t size_of(std::int64_t client) const = 0;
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
  [[nodiscard]] bool is_enrolled(std::int64_t client) const override {
    return examples(client) > 0;
  }
  [[nodiscard]] std::int64_t size_of(std::int64_t client) const override {
    return examples(client);
  }
  [[nodiscard]] std::int32_t examples(std::int64_t client) const { return rows[client].count; }

  std::vector<RowRange> rows;
};

}  // namespace fedbench
