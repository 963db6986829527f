#include "suites/experiment/design.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "datasets/download/downloads.hpp"
#include "datasets/images/images.hpp"
#include "models/weights.hpp"
#include "mpi/message.hpp"
#include "runtime/unused_settings.hpp"
#include "suites/averaging.hpp"
#include "suites/experiment/study_data.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/privacy_settings.hpp"

namespace fedbench::experiment {
namespace {

/// Runs times clients: each such pair is a few rows of the record.
constexpr double kMaxClientRuns = 5e6;
constexpr int kLeastStepsInARound = 20;

void settle(Settings& settings, const std::string& key, const auto& value) {
  const std::string given = settings.texts(key).front();
  if (given == "auto" || given == "0")
    settings.apply_assignment(fmt::format("{}={}", key, value), "auto");
}

int size_of_images(const DatasetIndex& dataset) {
  if (dataset.synthetic() || dataset.storage == SampleFormat::table) return kSyntheticSize;
  const Raster first = read_image(dataset, 0).picture.raster;
  return own_size(first.height, first.width);
}

/// Trained weights keep timm's stem and its three channels.
void settle_model(Settings& settings, const Design& design, int size) {
  settle(settings, "model.name", design.is_table() ? "mlp" : "resnet18");
  settle(settings, "model.size", size);
  const bool fresh = read_weights_path(settings).empty();
  const bool small = fresh && settings.integer("model.size") <= 64 &&
                     find_architecture(settings.text("model.name")).has_small_stem;
  settle(settings, "model.stem", small ? "small" : "standard");
  settle(settings, "model.channels",
         fresh && !design.is_table() ? design.plan.dataset.channels : 3);
  // The fewer the layers, the further each weight must move in a few hundred steps.
  const bool is_logistic = settings.text("model.name") == "logistic";
  const double adam_rate = !design.is_table() ? 1e-3 : is_logistic ? 0.03 : 3e-3;
  settle(settings, "train.learning_rate",
         settings.text("train.optimiser") == "sgd" ? 0.03 : adam_rate);
}

std::string checkpoint_key(const Settings& settings) {
  return model_of(settings) + '\n' + settings.text("model.weights");
}

/// The settings with these beginnings, as text.
std::string settings_under(const Settings& settings,
                           std::initializer_list<std::string_view> beginnings) {
  std::string text;
  for (const auto& [key, entry] : settings.entries()) {
    if (std::ranges::none_of(beginnings,
                             [&](auto beginning) { return key.starts_with(beginning); }))
      continue;
    text += fmt::format("{}\n", fmt::join(settings.texts(key), ","));
  }
  return text;
}

/// Lays out the runs. Runs share their networks, divisions and shards wherever they can.
class RunLayout {
 public:
  RunLayout(Design& design, const RunContext& context)
      : design_(design), plan_(design.plan), context_(context) {}

  void add_runs(std::size_t index) {
    Point& point = design_.points[index];
    Settings& settings = point.settings;
    const int clients = design_.partitions.at(division_settings(settings)).clients;
    const int repeats = settings.integer("repeats");
    const auto variants = static_cast<double>(protocols_of(settings, clients).size());
    client_runs_ += variants * repeats * clients;
    if (client_runs_ > kMaxClientRuns) {
      throw InputError(
          "the runs times their clients are past the limit of {:.0f}: sweep fewer values at a time",
          kMaxClientRuns);
    }
    settle_epochs(settings, design_.divisions[division_of(settings, 0)]);
    const int network = network_of(settings);
    const WeightLayout layout(plan_.networks[network].graph,
                              plan_.networks[network].training.first_trained_stage);
    const RunContext own{context_,         settings,      context_.record,
                         context_.weights, context_.data, context_.is_new};
    for (const Protocol& protocol : protocols_of(settings, clients)) {
      Choice tuned = point.tuned;
      for (const auto& [name, value] : protocol.hyperparameters) {
        const std::string key = fmt::format("{}.{}", protocol.method, name);
        if (settings.texts(key).size() > 1) tuned[key] = fmt::to_string(value);
      }
      for (int repeat = 0; repeat < repeats; ++repeat) {
        const std::size_t division = division_of(settings, repeat);
        MethodRun run =
            shards_of(settings, division, find_method(protocol.method).kind == MethodKind::central);
        const auto enrolled = std::ranges::count_if(
            run.train, [&](int shard) { return !plan_.shards[shard].empty(); });
        check_protocol(own, protocol, layout, clients, enrolled);
        check_sample_privacy(own, protocol, client_sizes(plan_, run));
        run.protocol = protocol;
        run.network = network;
        run.key = key_of(repeat).with("train");
        run.evaluate_every = settings.integer("score_every");
        run.keeps_best = settings.text("select.round") == "best";
        run.patience = settings.integer("select.patience");
        if (run.keeps_best || !tuned.empty())
          require_validation(settings, design_.divisions[division]);
        plan_.runs.push_back(std::move(run));
        design_.places.push_back({index, division, repeat, tuned});
      }
    }
  }

 private:
  /// A baseline has no privacy, but may stand beside a method that has.
  [[nodiscard]] std::vector<Protocol> protocols_of(Settings settings, int clients) const {
    const std::string method = settings.texts("methods").front();
    settings.apply_assignment(
        fmt::format("methods={}", fmt::join(context_.settings.texts("methods"), ",")));
    std::vector<Protocol> protocols =
        read_protocols(settings, clients, {"initial", "local", "central"});
    std::erase_if(protocols, [&](const Protocol& protocol) { return protocol.method != method; });
    return protocols;
  }

  [[nodiscard]] RandomKey key_of(int repeat) const { return {context_.settings.seed() + repeat}; }

  static void settle_epochs(Settings& settings, const Division& division) {
    double mean = 0;
    for (const auto& client : division.clients)
      mean += static_cast<double>(client[0].size()) / static_cast<double>(division.clients.size());
    const double steps =
        std::max(1.0, std::ceil(std::round(mean) / settings.integer("train.batch")));
    settle(settings, "train.epochs",
           settings.integer("train.steps") > 0 ? 1 : std::ceil(kLeastStepsInARound / steps));
  }

  void require_validation(const Settings& settings, const Division& division) const {
    std::set<int> classes;
    for (const auto& client : division.clients) {
      for (const std::int32_t sample : client[1])
        classes.insert(plan_.dataset.samples[sample].label);
    }
    if (classes.size() > 1) return;
    settings.refuse("validation_fraction",
                    fmt::format("leaves {} to choose rounds and settings by: raise it, or set "
                                "select.round=last and tune nothing",
                                classes.empty() ? "no samples" : "one class"));
  }

  std::size_t division_of(const Settings& settings, int repeat) {
    const std::string key = division_settings(settings);
    const auto [found, is_new] = divisions_.try_emplace({key, repeat}, design_.divisions.size());
    if (is_new)
      design_.divisions.push_back(
          divide(plan_.dataset, settings, design_.partitions.at(key), repeat));
    return found->second;
  }

  int network_of(const Settings& settings) {
    const auto [found, is_new] = networks_.try_emplace(
        settings_under(settings, {"model.", "train."}), plan_.networks.size());
    if (!is_new) return found->second;
    Model model{read_model_spec(settings, model_of(settings)),
                design_.checkpoints.at(checkpoint_key(settings))};
    take_graph_of(model.checkpoint, model.spec);
    model.spec.classes = static_cast<int>(plan_.dataset.classes.size());
    if (design_.is_table()) model.spec.variant.features = features();
    NetworkPlan& network = plan_.networks.emplace_back(
        build_model(model.spec), read_training(settings), read_cohort(settings));
    model.spec.input_size = network.graph.input_size();
    network.training.first_trained_stage =
        first_trained_stage(network.graph, settings.text("model.trainable"));
    if (model.checkpoint.empty() && network.training.first_trained_stage > 0) {
      settings.refuse("model.trainable", "would freeze random weights: it needs model.weights");
    }
    context_.world.together([&] {  // This refuses a checkpoint that does not fit the model.
      if (!model.checkpoint.empty()) starting_weights(network.graph, model.checkpoint, {});
    });
    design_.models.push_back(std::move(model));
    return found->second;
  }

  [[nodiscard]] int features() const {
    return static_cast<int>(plan_.table.values.size() / plan_.dataset.samples.size());
  }

  /// Adds the scaling that those parts' rows give together, and returns its index.
  int add_scaling(const Settings& settings, const std::string& name,
                  const std::vector<std::span<const std::int32_t>>& parts) {
    if (!design_.is_table()) return 0;
    design_.scaling_names.push_back(name);
    auto& scalings = plan_.table.scalings;
    for (ColumnScaling& column :
         scalings.emplace_back(pooled_scaling(plan_.table.values, features(), parts))) {
      if (settings.text("data.scaling") == "none") column = {column.fill, 0, 1};
    }
    return static_cast<int>(scalings.size()) - 1;
  }

  int add_shard(const SampleIndices& samples, std::string_view split, int scaling) {
    plan_.shards.push_back(samples);
    plan_.table.scalings_of_shard.push_back({scaling});
    design_.split_of_shard.push_back(split);
    return static_cast<int>(plan_.shards.size()) - 1;
  }

  /// A run with only its shards. `central` has every row in one place, so its scaling is pooled.
  const MethodRun& shards_of(const Settings& settings, std::size_t index, bool is_central) {
    const bool by_site = settings.text("data.scaling") == "site" && !is_central;
    const auto [found, is_new] = shards_.try_emplace({index, by_site});
    MethodRun& run = found->second;
    if (!is_new) return run;
    const Division& division = design_.divisions[index];
    std::vector<std::span<const std::int32_t>> training;
    training.reserve(division.clients.size());
    for (const auto& client : division.clients) training.emplace_back(client[0]);
    const int pooled = add_scaling(settings, "pooled", training);
    run.evaluated.push_back(
        {add_shard(division.test, kSplits[2], pooled), kServer, settings.flag("track_test")});
    if (!division.external.empty()) {
      run.evaluated.push_back({add_shard(
          division.external, kExternal,
          by_site ? add_scaling(settings, plan_.dataset.samples[division.external.front()].source,
                                {division.external})
                  : pooled)});
    }
    std::vector<int> of_test(division.test.size(), pooled);
    for (int client = 0; const auto& [train, val, test] : division.clients) {
      const std::string name =
          division.names.empty() ? std::to_string(client) : division.names[client];
      const int scaling = by_site && !train.empty() ? add_scaling(settings, name, {train}) : pooled;
      for (const std::int32_t sample : test)
        of_test[std::ranges::lower_bound(division.test, sample) - division.test.begin()] = scaling;
      run.train.push_back(add_shard(train, kSplits[0], scaling));
      if (!val.empty())
        run.evaluated.push_back({add_shard(val, kSplits[1], scaling), client, true});
      if (!test.empty()) run.evaluated.push_back({add_shard(test, kSplits[2], scaling), client});
      ++client;
    }
    if (by_site && settings.text("data.test_scaling") == "site")
      plan_.table.scalings_of_shard[run.evaluated.front().shard] = std::move(of_test);
    return run;
  }

  Design& design_;
  GraphPlan& plan_;
  const RunContext& context_;
  std::map<std::pair<std::string, int>, std::size_t> divisions_;
  std::map<std::string, int> networks_;
  std::map<std::pair<std::size_t, bool>, MethodRun> shards_;
  double client_runs_ = 0;
};

/// Refuses the settings that the data's own splits and sites leave idle.
void refuse_idle(const Design& design, const RunContext& context) {
  const DatasetIndex& dataset = design.plan.dataset;
  const auto refuse = [&](bool is_idle, const std::string& key, const char* needs) {
    if (!is_idle) return;
    refuse_if_changed(context, key, needs);
    refuse_if_changed(context, "sweep." + key, needs);
  };
  const auto everywhere = [&](const auto& holds) {
    return std::ranges::all_of(design.points,
                               [&](const Point& point) { return holds(point.settings); });
  };
  refuse(std::ranges::count(dataset.samples, Split::test, &Sample::split) > 0, "test_fraction",
         "data with no test split of its own, or data.split=none");
  refuse(has_validation_split(dataset), "validation_fraction",
         "data with no val split of its own, or data.split=none");
  refuse(everywhere([&](const Settings& own) {
           return !design.partitions.at(division_settings(own)).client_names.empty();
         }),
         "clients", "a partition such as iid, since the data's sites are its clients");
  refuse(everywhere([](const Settings& own) { return own.text("model.name") != "mlp"; }),
         "model.hidden", "the model mlp");
  refuse(everywhere([](const Settings& own) {
           return find_architecture(own.text("model.name")).is_dense;
         }),
         "model.width", "a CNN");
}

}  // namespace

Design::Design(const RunContext& context) {
  context.world.together([&] { points = expand_sweep(context); });
  const Settings& given = context.settings;
  if (!given.text("baseline").empty() && !given.lists("methods", given.text("baseline")))
    given.refuse("baseline", "must be one of the methods");
  columns = load_data(plan, context);
  const int size = from_rank_0(context.world, [&] { return size_of_images(plan.dataset); });
  std::set<std::filesystem::path> files;
  for (Point& point : points) {
    Settings& settings = point.settings;
    settle_model(settings, *this, size);
    if (is_table()) settings.apply_assignment("train.augment=[]");
    if (!partitions.contains(division_settings(settings)))
      partitions[division_settings(settings)] = partition_of(context, settings, plan.dataset);
    if (checkpoints.contains(checkpoint_key(settings))) continue;
    context.world.together([&] {
      const std::string weights = read_weights_path(settings);
      files.insert(
          checkpoints[checkpoint_key(settings)] = checkpoint_at(
              weights == kImageNetWeights ? path_or_fetched(weights).string() : weights, settings));
    });
  }
  name_starting_weights(context, std::vector(files.begin(), files.end()));
  refuse_idle(*this, context);
}

void Design::lay_out(const RunContext& context) {
  RunLayout layout(*this, context);
  for (std::size_t point = 0; point < points.size(); ++point) layout.add_runs(point);
  // A longer run must pass through the very state in which this one ends.
  const auto sets_noise_by_rounds = [](const Point& point) {
    return point.settings.real("privacy.epsilon") > 0;
  };
  const bool extendable = context.settings.flag("run.keep_state") &&
                          std::ranges::none_of(points, sets_noise_by_rounds) &&
                          std::ranges::all_of(plan.runs, [](const MethodRun& run) {
                            return !run.protocol.schedule.cosine && run.evaluate_every > 0 &&
                                   run.protocol.rounds % run.evaluate_every == 0;
                          });
  for (std::size_t index = 0; index < plan.runs.size(); ++index) {
    MethodRun& run = plan.runs[index];
    run.start = places[index].repeat * static_cast<int>(plan.networks.size()) + run.network;
    run.extendable = extendable && run.protocol.method != "initial";
  }
}

}  // namespace fedbench::experiment
