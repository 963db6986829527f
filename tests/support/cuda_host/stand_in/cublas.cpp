// cublasGemmEx: column-major C = alpha op(A) op(B) + beta C.
#include <cublas_v2.h>

#include <algorithm>

#include "tests/support/cuda_host/stand_in/numbers.hpp"
#include "tests/support/cuda_host/stand_in/refusal.hpp"
#include "tests/support/cuda_host/stand_in/streams.hpp"

using namespace cuda_host;

struct StandInCublas {
  int gpu = current_gpu;
  cudaStream_t stream = nullptr;
  Scratch workspace;
};

namespace {

template <class Body>
cublasStatus_t cublas_call(Body body) {
  return answer(CUBLAS_STATUS_EXECUTION_FAILED, body);
}

/// op(A), op(B) or C.
struct GemmOperand {
  DeviceArray array;
  std::size_t row_step;
  std::size_t column_step;

  [[nodiscard]] std::size_t at(int row, int column) const {
    return row * row_step + column * column_step;
  }
};

GemmOperand operand(const void* data, cudaDataType_t type, cublasOperation_t op, int rows,
                    int columns, int leading) {
  require(leading >= (op == CUBLAS_OP_N ? rows : columns), CUBLAS_STATUS_INVALID_VALUE,
          "a leading dimension is too small");
  GemmOperand matrix{{data, 0, type == CUDA_R_16BF}, 1, static_cast<std::size_t>(leading)};
  if (op == CUBLAS_OP_T) std::swap(matrix.row_step, matrix.column_step);
  matrix.array.count = matrix.at(rows - 1, columns - 1) + 1;
  static_cast<void>(matrix.array.reach());
  return matrix;
}

}  // namespace

const char* cublasGetStatusString(cublasStatus_t) { return last_reason; }

cublasStatus_t cublasGetProperty(libraryPropertyType, int* value) {
  return cublas_call([&] { *value = 0; });
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return cublas_call([&] {
    synchronise_device();
    *handle = new StandInCublas;
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return cublas_call([&] {
    synchronise_device();
    delete handle;
  });
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return cublas_call([&] {
    handle->stream = stream;
    handle->workspace = {};
  });
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t bytes) {
  return cublas_call([&] {
    require(reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0, CUBLAS_STATUS_INVALID_VALUE,
            "a workspace off a 256-byte boundary");
    handle->workspace = {workspace, bytes};
  });
}

/// Sums are never of reduced precision here.
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) { return CUBLAS_STATUS_SUCCESS; }

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void* alpha, const void* a,
                            cudaDataType_t a_type, int lda, const void* b, cudaDataType_t b_type,
                            int ldb, const void* beta, void* c, cudaDataType_t c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t) {
  return cublas_call([&] {
    const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
    require(handle->gpu == current_gpu, CUBLAS_STATUS_EXECUTION_FAILED, "another GPU's handle");
    require(std::min({m, n, k}) > 0, CUBLAS_STATUS_INVALID_VALUE, "an empty product");
    require(a_type == b_type && (a_type == CUDA_R_32F ? c_type == CUDA_R_32F : !tf32),
            CUBLAS_STATUS_NOT_SUPPORTED, "no such combination of types");
    // Without a workspace it would allocate.
    if (handle->workspace.bytes == 0 && is_capturing(handle->stream)) forbid_during_capture();
    const GemmOperand left = operand(a, a_type, op_a, m, k, lda);
    const GemmOperand right = operand(b, b_type, op_b, k, n, ldb);
    const GemmOperand result = operand(c, c_type, CUBLAS_OP_N, m, n, ldc);
    const float scale = *static_cast<const float*>(alpha);
    const float keep = *static_cast<const float*>(beta);
    enqueue(handle->stream, [=, workspace = handle->workspace] {
      workspace.use();
      const std::vector<float> lefts = left.array.read(tf32);
      const std::vector<float> rights = right.array.read(tf32);
      std::byte* out = result.array.reach();
      for (int column = 0; column < n; ++column) {
        for (int row = 0; row < m; ++row) {
          double sum = 0;
          for (int i = 0; i < k; ++i) sum += lefts[left.at(row, i)] * rights[right.at(i, column)];
          result.array.blend(out, result.at(row, column), scale, sum, keep);
        }
      }
    });
  });
}
