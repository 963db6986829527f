#include "suites/micro/benchmark_list.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "kernels/verify/verify.hpp"
#include "models/architectures.hpp"
#include "suites/micro/aggregation.hpp"
#include "suites/micro/ceilings.hpp"
#include "suites/micro/client_step.hpp"

namespace fedbench::micro {

BenchmarkList::BenchmarkList(const World& world, const Selection& selection, bool with_layers)
    : world_(world), selection_(selection), cases_(select_cases(selection, with_layers)) {}

void BenchmarkList::add(Device& device, const StreamOptions& options) {
  const bool on_gpu = device.info().kind == DeviceKind::cuda;
  const Precision precision = options.precision;
  std::string place(name_of(device.info().kind));
  if (precision != Precision::fp32) place += fmt::format("/{}", name_of(precision));
  const auto add_one = [&](Family family, const std::string& stem,
                           std::function<Workload(Stream&)> make) -> Entry& {
    const std::string name = fmt::format("{}/{}", stem, place);
    return entries_.emplace_back(Entry{name, family, &device, options, std::move(make), "", name});
  };

  const bool whole_steps =
      selection_.op.empty() && selection_.shape.empty() && selection_.layer.empty();
  const std::optional<ModelSpec> chosen =
      selection_.model.empty() ? std::nullopt
                               : std::optional(model_of(selection_.model, selection_));
  const auto add_step = [&](const char* kind, const ModelStep& step, bool timed_engines = false) {
    const std::string& model = step.model.architecture;
    if (!whole_steps ||
        (chosen && (chosen->architecture != model || chosen->layers != step.model.layers)))
      return;
    Entry& entry = add_one(Family::step, fmt::format("{}/{}", kind, model),
                           [step](Stream& stream) { return model_step(step, stream); });
    entry.options.ample_bytes = ample_bytes(device.info(), 1);
    entry.options.check_convolutions = true;
    if (timed_engines) entry.options.deterministic = false;
  };
  std::vector<ModelSpec> models;
  for (const Architecture& model : timm_architectures())
    models.push_back(model_of(std::string(model.name), selection_));
  if (chosen && !chosen->layers.empty()) models = {*chosen};
  for (const ModelSpec& model : models) {
    ModelStep step{
        .model = model,
        .options = {.batch = selection_.batch, .learning_rate = 1e-5F, .keep_gradients = false}};
    add_step("train_step", step);
    if (on_gpu) add_step("autotuned_step", step, true);
    step.training = false;
    add_step("infer_step", step);
  }
  // bf16 needs channels in multiples of 8.
  if (precision != Precision::bf16) add_step("niid_step", lenet_step());
  for (const PlacedCase& placed : cases_) {
    const OpCase& op_case = placed.op_case;
    if (op_case.tier != Tier::benchmark || !op_case.suits(precision)) continue;
    if (precision == Precision::tf32 && !op_case.name.starts_with("convolution")) continue;
    const bool of_layer = placed.origin != "op";
    Entry& entry = add_one(of_layer ? Family::layer : Family::op,
                           fmt::format("{}/{}", placed.origin, op_case.name),
                           [&op_case](Stream& stream) { return single_op(op_case, stream); });
    entry.op = op_case.op();
    if (of_layer) entry.identity = fmt::format("{}/{}", op_case.name, place);
  }
  if (precision != Precision::fp32) return;
  if (!selection_.narrows() || (selection_.op == "train_mlps" && selection_.shape.empty())) {
    for (const ClientRound& round : client_rounds()) {
      add_one(Family::client_step, fmt::format("client_step/{}", round.name),
              [&round](Stream& stream) { return client_step(round, stream); })
          .op = "train_mlps";
    }
  }
  if (selection_.narrows()) return;
  add_one(Family::copy, "copy",
          [on_gpu](Stream& stream) { return copy(std::size_t{1} << (on_gpu ? 30 : 29), stream); });
  for (const Aggregation& each : aggregations()) {
    add_joint("aggregate/" + each.name(), device, "auto", each.bytes(),
              std::bind_front(aggregate, each))
        .options = options;
  }
  add_collectives(device, "mpi");
  if (on_gpu) add_collectives(device, "nccl");
}

void BenchmarkList::add_collectives(Device& device, const std::string& transport_name) {
  for (std::size_t pattern = 0; pattern < kPatternNames.size(); ++pattern) {
    for (int bits = 10; bits <= 30; bits += 2) {
      const Traffic traffic{static_cast<Pattern>(pattern), std::size_t{1} << bits};
      // A collective needs at most two buffers and a staged copy of each.
      Entry& entry = add_joint(fmt::format("collective/{}/{}{}iB/{}", kPatternNames.at(pattern),
                                           1 << bits % 10, "KMG"[bits / 10 - 1], transport_name),
                               device, transport_name, 4 * traffic.bytes,
                               std::bind_front(collective, traffic));
      entry.row = row_of(traffic, world_.size(),
                         fmt::format("{}/{}", transport_name, name_of(device.info().kind)));
      if (world_.size() == 1)
        entry.obstacle = [] {
          return "a collective needs two ranks or more, under mpirun or srun";
        };
    }
  }
}

Entry& BenchmarkList::add_joint(const std::string& stem, Device& device,
                                const std::string& transport_name, std::size_t bytes,
                                const std::function<Workload(Collectives&, Stream&)>& make) {
  const std::string name = fmt::format("{}/{}", stem, name_of(device.info().kind));
  Entry& entry = entries_.emplace_back();
  entry.name = entry.identity = name;
  entry.family = Family::collective;
  entry.device = &device;
  entry.make = [=, this, &device](Stream& stream) {
    return make(*transport(device, transport_name).chosen.collectives, stream);
  };
  entry.obstacle = [=, this, &device] {
    const Transport& way = transport(device, transport_name);
    if (!way.obstacle.empty()) return way.obstacle;
    return lack_of_memory(bytes, world_, device.info(), way.chosen.ranks_on_device);
  };
  return entry;
}

BenchmarkList::Transport& BenchmarkList::transport(Device& device, const std::string& name) {
  const auto [found, is_new] = transports_.try_emplace({&device, name});
  try {
    if (is_new) found->second.chosen = choose_collectives(name, world_, device);
  } catch (const InputError& error) {
    found->second.obstacle = error.what();
  }
  return found->second;
}

std::unique_ptr<Ready> Preparer::prepare(const Entry& entry, const StreamOptions& options) {
  const std::tuple kind{entry.device, options.precision, options.deterministic, options.kernels};
  if (!checked_.contains(kind)) world_.together([&] { quick_check(*entry.device, options); });
  checked_.insert(kind);
  auto ready = std::make_unique<Ready>();
  ready->stream = entry.device->open_stream(options);
  const auto make = [&] { ready->workload = entry.make(*ready->stream); };
  entry.family == Family::collective ? make() : world_.together(make);
  time_on_all(world_, ready->workload, 1);
  return ready;
}

double time_on_all(const World& world, const Workload& workload, std::int64_t calls) {
  double seconds = 0;
  world.barrier();
  // A collective throws neither of the errors that `together` passes on, so none is cut short.
  world.together([&] {
    for (std::int64_t call = 0; call < calls; ++call) seconds += workload.run();
  });
  return slowest(world, seconds);
}

}  // namespace fedbench::micro
