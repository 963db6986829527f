#include "federation/clients/sampler.hpp"

#include <algorithm>

#include "federation/clients/faults.hpp"

namespace fedbench {

std::int64_t Participation::invited_of(std::int64_t enrolled) const {
  return std::min(enrolled, std::max<std::int64_t>(1, share_of_clients(sampling, enrolled)));
}

void Sampler::draw(int round) {
  round_ = round;
  if (participation_.dropout > 0) dropout_key_ = key_.with("absence").with(round);
  if (participation_.sampling == 1) return;
  std::vector<std::int32_t> enrolled = order();
  enrolled.resize(participation_.invited_of(std::ssize(enrolled)));
  invited_.assign(source_->clients(), false);
  for (const std::int32_t client : enrolled) invited_[client] = true;
}

std::vector<std::int32_t> Sampler::order() const {
  std::vector<std::int32_t> enrolled;
  for (std::int32_t client = 0; client < source_->clients(); ++client) {
    if (source_->is_enrolled(client)) enrolled.push_back(client);
  }
  return shuffled(std::move(enrolled), key_.with("sampling").with(round_));
}

std::vector<std::int32_t> Sampler::reporting() const {
  if (listed_) return listed_->second;
  std::vector<std::int32_t> clients;
  for (std::int32_t client = 0; client < source_->clients(); ++client) {
    if (reports(client)) clients.push_back(client);
  }
  return clients;
}

}  // namespace fedbench
