#include "models/compile/optimiser.hpp"

#include <algorithm>
#include <functional>

namespace fedbench {
namespace {

void* kept_gradients(const Lowering& program, std::int64_t offset, Element element) {
  return displaced(reinterpret_cast<std::byte*>(program.memory.gradients),
                   (offset - program.first_kept) * static_cast<std::int64_t>(size_of(element)));
}

/// Emits the optimiser's ops for the weights [begin, end). Each op must call `gradients` anew.
void step(Lowering& program, std::int64_t begin, std::int64_t end, Element element,
          const std::function<void*()>& gradients, int overlap) {
  const TrainingOptions& options = program.options;
  const Persistent& memory = program.memory;
  float* weights = displaced(memory.weights, begin);
  if (memory.correction != nullptr) {
    program.emit(
        op::CorrectStep{end - begin, memory.correction, begin, weights, element, gradients(),
                        options.regulariser.clip_norm > 0 ? memory.squared_norm : nullptr},
        overlap);
  }
  const op::Trainables values{
      end - begin, weights, element, gradients(),
      element == Element::bfloat16 ? displaced(memory.rounded_filters, begin) : nullptr};
  float* first_moment = displaced(memory.first_moment, begin);
  if (options.optimiser == OptimiserKind::adam) {
    program.emit(
        op::Adam{values, first_moment, displaced(memory.second_moment, begin), memory.clock,
                 options.learning_rate, options.beta1, options.beta2, options.epsilon},
        overlap);
  } else {
    program.emit(op::Sgd{values, options.momentum == 0 ? nullptr : first_moment,
                         options.learning_rate, options.momentum},
                 overlap);
  }
}

/// The first trained weight in [begin, end). The rest are trained too, since stages lie in order
/// there.
std::int64_t first_trained(const Lowering& program, std::int64_t begin, std::int64_t end) {
  for (const Parameter& parameter : program.graph.parameters) {
    if (parameter.stage >= program.options.first_trained_stage && parameter.offset >= begin) {
      end = std::min(end, parameter.offset);
    }
  }
  return end;
}

}  // namespace

WeightGradient::WeightGradient(Lowering& program, Value value, int overlap)
    : program_(program),
      parameter_(program.parameter(value)),
      element_(program.element(value)),
      overlap_(overlap) {
  if (parameter_.offset < program.first_kept) {
    temporary_ = Tensor{program.new_block(parameter_.count() * size_of(element_))};
  }
}

void* WeightGradient::address() {
  if (temporary_) return program_.view(temporary_, overlap_).data;
  return kept_gradients(program_, parameter_.offset, element_);
}

void WeightGradient::use_up(bool just_written) {
  if (!temporary_) return;
  if (just_written && program_.memory.correction == nullptr) program_.fuse_with_next();
  program_.leave_layers();
  step(
      program_, parameter_.offset, parameter_.offset + parameter_.count(), element_,
      [this] { return address(); }, overlap_);
}

void step_by_kept_gradients(Lowering& program) {
  const Graph& graph = program.graph;
  struct Run {
    std::int64_t begin;
    std::int64_t end;
    Element element;
  };
  std::vector<Run> runs{{program.first_kept, graph.filters_end, program.kind.element},
                        {graph.filters_end, graph.trainable_end, Element::float32}};
  for (Run& run : runs) run.begin = first_trained(program, run.begin, run.end);
  std::erase_if(runs, [](const Run& run) { return run.begin == run.end; });
  for (const Run& run : runs) {
    if (program.options.regulariser.clip_norm == 0) break;
    program.emit(op::SumOfSquares{run.end - run.begin, run.element,
                                  kept_gradients(program, run.begin, run.element),
                                  program.memory.squared_norm, &run != runs.data()});
  }
  for (const Run& run : runs) {
    step(
        program, run.begin, run.end, run.element,
        [&] { return kept_gradients(program, run.begin, run.element); }, 0);
  }
}

}  // namespace fedbench
