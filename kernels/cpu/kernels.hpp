// The CPU's own kernels, each on the calling thread unless it is given more.
#pragma once

#include "kernels/ops.hpp"

namespace fedbench::cpu {

/// The convolutions need groups == 1.
void run(const op::Convolution& op, int threads = 1);
void run(const op::ConvolutionInputGradient& op, int threads = 1);
void run(const op::ConvolutionWeightGradient& op, int threads = 1);

void run(const op::Depthwise& op);
void run(const op::DepthwiseInputGradient& op);
void run(const op::DepthwiseWeightGradient& op);

void run(const op::MatrixProduct& op);
/// Fuses a weight gradient with SGD: the same bits as the two ops, but the gradient is not stored.
/// It needs transpose_b to be false, and no velocity.
void run(const op::MatrixProduct& gradient, const op::Sgd& sgd);

void run(const op::Moments& op);
void run(const op::Normalise& op);
void run(const op::NormaliseGradient& op);
void run(const op::GroupNorm& op);
void run(const op::GroupNormGradient& op);
void run(const op::Combine& op);
void run(const op::CombineGradient& op);
void run(const op::Activate& op);
void run(const op::ActivateGradient& op);
void run(const op::Scale& op);
void run(const op::ScaleGradient& op);

void run(const op::MaxPool& op);
void run(const op::MaxPoolGradient& op);
void run(const op::AveragePool& op);
void run(const op::AveragePoolGradient& op);
void run(const op::GlobalPool& op);
void run(const op::GlobalPoolGradient& op);

void run(const op::Dropout& op);
void run(const op::AssembleBatch& op);
void run(const op::AssembleRows& op);
void run(const op::Loss& op);
void run(const op::Advance& op);

void run(const op::Adam& op);
void run(const op::Sgd& op);
void run(const op::SumOfSquares& op);
void run(const op::RoundToBfloat16& op);
void run(const op::Vote& op);

void run(const op::EncodeUpdate& op);
void run(const op::ApplyUpdate& op);
void run(const op::AddNoise& op);
void run(const op::TrimmedMean& op);
void run(const op::SquaredDistances& op);
void run(const op::AddScaled& op);
void run(const op::CopyRows& op);
void run(const op::CorrectStep& op);
void run(const op::KeepLargest& op);
void run(const op::Quantise& op);
void run(const op::AddMask& op);

void run(const op::TrainMlps& op);
void run(const op::PredictMlps& op);
void run(const op::SumMlpUpdates& op);
void run(const op::ScorePredictions& op);
void run(const op::CountExamples& op);
void run(const op::MakeExamples& op);

/// The instruction set that Highway dispatches to.
const char* instruction_set();

}  // namespace fedbench::cpu
