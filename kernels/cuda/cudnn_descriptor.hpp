// A descriptor of cuDNN's graph API.
#pragma once

#include <cudnn.h>

#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

namespace fedbench::cuda {

/// Throws, with cuDNN's own account of the error, unless the call succeeded.
void check(cudnnStatus_t status, const char* call);

/// A shared handle: copies refer to the same descriptor. It keeps alive the descriptors that are
/// set as its attributes, since cuDNN does not promise to copy them.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  template <class T>
  Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<T>& values) {
    return set(name, type_of<T>(), values.size(), static_cast<const void*>(values.data()));
  }
  template <class T>
  Descriptor& set(cudnnBackendAttributeName_t name, const T& value) {
    return set(name, type_of<T>(), 1, static_cast<const void*>(&value));
  }
  Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& values);
  Descriptor& set(cudnnBackendAttributeName_t name, const Descriptor& value) {
    return set(name, std::vector{value});
  }
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  std::size_t count, const void* values);

  Descriptor& finalised();
  /// Returns false instead of throwing if cuDNN declines the descriptor, as it may a plan.
  [[nodiscard]] bool try_to_finalise();

  /// Reads up to `most` values of an attribute.
  template <class T>
  [[nodiscard]] std::vector<T> get(cudnnBackendAttributeName_t name, std::size_t most) const {
    std::vector<T> values(most);
    values.resize(get(name, type_of<T>(), most, values.data()));
    return values;
  }
  [[nodiscard]] std::vector<Descriptor> get(cudnnBackendAttributeName_t name,
                                            cudnnBackendDescriptorType_t type,
                                            std::size_t most) const;

  [[nodiscard]] cudnnBackendDescriptor_t native() const { return state_->native; }

 private:
  struct State {
    State() = default;
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State();

    cudnnBackendDescriptor_t native = nullptr;
    std::vector<std::shared_ptr<State>> parts;
  };

  template <class T>
  static constexpr cudnnBackendAttributeType_t type_of() {
    if constexpr (std::is_same_v<T, std::int64_t>)
      return CUDNN_TYPE_INT64;
    else if constexpr (std::is_same_v<T, float>)
      return CUDNN_TYPE_FLOAT;
    else if constexpr (std::is_same_v<T, bool>)
      return CUDNN_TYPE_BOOLEAN;
    else if constexpr (std::is_same_v<T, void*>)
      return CUDNN_TYPE_VOID_PTR;
    else if constexpr (std::is_same_v<T, cudnnHandle_t>)
      return CUDNN_TYPE_HANDLE;
    else if constexpr (std::is_same_v<T, cudnnDataType_t>)
      return CUDNN_TYPE_DATA_TYPE;
    else if constexpr (std::is_same_v<T, cudnnConvolutionMode_t>)
      return CUDNN_TYPE_CONVOLUTION_MODE;
    else if constexpr (std::is_same_v<T, cudnnPointwiseMode_t>)
      return CUDNN_TYPE_POINTWISE_MODE;
    else if constexpr (std::is_same_v<T, cudnnBackendHeurMode_t>)
      return CUDNN_TYPE_HEUR_MODE;
    else if constexpr (std::is_same_v<T, cudnnBackendNumericalNote_t>)
      return CUDNN_TYPE_NUMERICAL_NOTE;
    else {
      static_assert(std::is_same_v<T, cudnnBackendBehaviorNote_t>);
      return CUDNN_TYPE_BEHAVIOR_NOTE;
    }
  }

  std::size_t get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  std::size_t most, void* values) const;

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace fedbench::cuda
