#include "kernels/cpu/channel_map.hpp"

#include <algorithm>
#include <cmath>

namespace fedbench::cpu {

ChannelMap::ChannelMap(int channels, const float* bias, Activation activation)
    : bounds(bounds_of(activation)) {
  constexpr int kWidestVector = 16;
  mean.resize(channels + kWidestVector, 0);
  scale.resize(channels + kWidestVector, 1);
  beta.resize(channels + kWidestVector, 0);
  if (bias != nullptr) std::copy_n(bias, channels, beta.begin());
}

ChannelMap::ChannelMap(int channels, const op::NormTerms& terms, Activation activation)
    : ChannelMap(channels, terms.beta, activation) {
  std::copy_n(terms.mean, channels, mean.begin());
  for (int c = 0; c < channels; ++c) {
    scale[c] = terms.gamma[c] / std::sqrt(terms.variance[c] + terms.epsilon);
  }
}

}  // namespace fedbench::cpu
