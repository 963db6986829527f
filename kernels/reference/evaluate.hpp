// One function for each op.
#pragma once

#include "kernels/ops.hpp"

namespace fedbench::reference {

void evaluate(const op::Convolution& op);
void evaluate(const op::ConvolutionBiasRelu& op);
void evaluate(const op::ConvolutionInputGradient& op);
void evaluate(const op::ConvolutionWeightGradient& op);
void evaluate(const op::Depthwise& op);
void evaluate(const op::DepthwiseBiasRelu& op);
void evaluate(const op::DepthwiseInputGradient& op);
void evaluate(const op::DepthwiseWeightGradient& op);
void evaluate(const op::MatrixProduct& op);

void evaluate(const op::Moments& op);
void evaluate(const op::Normalise& op);
void evaluate(const op::BatchNorm& op);
void evaluate(const op::FoldNorm& op);
void evaluate(const op::NormaliseGradient& op);
void evaluate(const op::GroupNorm& op);
void evaluate(const op::GroupNormGradient& op);
void evaluate(const op::Combine& op);
void evaluate(const op::CombineGradient& op);
void evaluate(const op::Activate& op);
void evaluate(const op::ActivateGradient& op);
void evaluate(const op::Scale& op);
void evaluate(const op::ScaleGradient& op);

void evaluate(const op::MaxPool& op);
void evaluate(const op::MaxPoolGradient& op);
void evaluate(const op::AveragePool& op);
void evaluate(const op::NormalisedPool& op);
void evaluate(const op::AveragePoolGradient& op);
void evaluate(const op::GlobalPool& op);
void evaluate(const op::GlobalPoolGradient& op);

void evaluate(const op::Dropout& op);
void evaluate(const op::AssembleBatch& op);
void evaluate(const op::AssembleRows& op);
void evaluate(const op::Loss& op);
void evaluate(const op::Advance& op);

void evaluate(const op::Adam& op);
void evaluate(const op::Sgd& op);
void evaluate(const op::SumOfSquares& op);
void evaluate(const op::RoundToBfloat16& op);
void evaluate(const op::Vote& op);

void evaluate(const op::EncodeUpdate& op);
void evaluate(const op::ApplyUpdate& op);
void evaluate(const op::AddNoise& op);
void evaluate(const op::TrimmedMean& op);
void evaluate(const op::SquaredDistances& op);
void evaluate(const op::AddScaled& op);
void evaluate(const op::CopyRows& op);
void evaluate(const op::CorrectStep& op);
void evaluate(const op::KeepLargest& op);
void evaluate(const op::Quantise& op);
void evaluate(const op::AddMask& op);

void evaluate(const op::TrainMlps& op);
void evaluate(const op::PredictMlps& op);
void evaluate(const op::SumMlpUpdates& op);
void evaluate(const op::ScorePredictions& op);
void evaluate(const op::CountExamples& op);
void evaluate(const op::MakeExamples& op);

}  // namespace fedbench::reference
