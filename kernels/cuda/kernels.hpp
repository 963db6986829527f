// Our own CUDA kernels: each call queues one op.
#pragma once

#include <cuda_runtime.h>

#include "kernels/client_axis.hpp"
#include "kernels/cuda/block_resources.hpp"
#include "kernels/ops.hpp"

namespace fedbench::cuda {

struct ConvolutionCall;

/// The most blocks that a reduction uses. It is a constant, not a property of the GPU, because the
/// order of a sum decides its bits.
inline constexpr int kReductionBlocks = 264;
/// The most partial sums that one block leaves: a 3x3 window over 64 channels.
inline constexpr int kPartialsPerBlock = 9 * 64;

/// A CUDA stream, and the scratch memory of its two-stage reductions (see reduce.cuh), of which
/// each client of a cohort has its own.
struct Queue {
  cudaStream_t stream;
  float* partials;     ///< [kReductionBlocks, kPartialsPerBlock]
  unsigned* arrivals;  ///< [kReductionBlocks], zero between kernels.
  ClientAxis axis = {};
};

// A cohort's products. A network that trains alone has cuDNN's and cuBLAS's.
void run_for_cohort(const Queue& queue, const ConvolutionCall& call);
void run_for_cohort(const Queue& queue, const op::MatrixProduct& op);

void run(const Queue& queue, const op::Depthwise& op);
void run(const Queue& queue, const op::DepthwiseBiasRelu& op);
void run(const Queue& queue, const op::DepthwiseInputGradient& op);
void run(const Queue& queue, const op::DepthwiseWeightGradient& op);
void run(const Queue& queue, const op::Moments& op);
void run(const Queue& queue, const op::Normalise& op);
void run(const Queue& queue, const op::BatchNorm& op);
void run(const Queue& queue, const op::FoldNorm& op);
void run(const Queue& queue, const op::NormaliseGradient& op);
void run(const Queue& queue, const op::GroupNorm& op);
void run(const Queue& queue, const op::GroupNormGradient& op);
void run(const Queue& queue, const op::Combine& op);
void run(const Queue& queue, const op::CombineGradient& op);
void run(const Queue& queue, const op::Activate& op);
void run(const Queue& queue, const op::ActivateGradient& op);
void run(const Queue& queue, const op::Scale& op);
void run(const Queue& queue, const op::ScaleGradient& op);
void run(const Queue& queue, const op::MaxPool& op);
void run(const Queue& queue, const op::MaxPoolGradient& op);
void run(const Queue& queue, const op::AveragePool& op);
void run(const Queue& queue, const op::NormalisedPool& op);
void run(const Queue& queue, const op::AveragePoolGradient& op);
void run(const Queue& queue, const op::GlobalPool& op);
void run(const Queue& queue, const op::GlobalPoolGradient& op);
void run(const Queue& queue, const op::Dropout& op);
void run(const Queue& queue, const op::AssembleBatch& op);
void run(const Queue& queue, const op::AssembleRows& op);
void run(const Queue& queue, const op::Loss& op);
void run(const Queue& queue, const op::Advance& op);
void run(const Queue& queue, const op::Adam& op);
void run(const Queue& queue, const op::Sgd& op);
void run(const Queue& queue, const op::SumOfSquares& op);
void run(const Queue& queue, const op::RoundToBfloat16& op);
void run(const Queue& queue, const op::Vote& op);

void run(const Queue& queue, const op::EncodeUpdate& op);
void run(const Queue& queue, const op::ApplyUpdate& op);
void run(const Queue& queue, const op::AddNoise& op);
void run(const Queue& queue, const op::TrimmedMean& op);
void run(const Queue& queue, const op::SquaredDistances& op);
void run(const Queue& queue, const op::AddScaled& op);
void run(const Queue& queue, const op::CopyRows& op);
void run(const Queue& queue, const op::CorrectStep& op);
void run(const Queue& queue, const op::KeepLargest& op);
void run(const Queue& queue, const op::Quantise& op);
void run(const Queue& queue, const op::AddMask& op);

void run(const Queue& queue, BlockResources& resources, const op::TrainMlps& op);
void run(const Queue& queue, BlockResources& resources, const op::PredictMlps& op);
void run(const Queue& queue, const op::SumMlpUpdates& op);
void run(const Queue& queue, const op::ScorePredictions& op);
void run(const Queue& queue, const op::CountExamples& op);
void run(const Queue& queue, const op::MakeExamples& op);

}  // namespace fedbench::cuda
