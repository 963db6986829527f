#include "python/strategy.hpp"

#include <pybind11/stl.h>

#include <algorithm>

#include "federation/strategies/strategy.hpp"
#include "python/array.hpp"

namespace fedbench::python {
namespace {

namespace py = pybind11;

/// One call of a hook, for the server or for a cohort. Python may keep it, so it is emptied after.
struct Call {
  ServerContext* server = nullptr;
  ClientContext* clients = nullptr;
  std::shared_ptr<ForeignStreams> streams = std::make_shared<ForeignStreams>();

  void require_open() const {
    if (server == nullptr && clients == nullptr)
      throw std::logic_error("this hook has returned, so its argument is of no more use");
  }
  [[nodiscard]] Stream& stream() const {
    require_open();
    return (server != nullptr ? server->ops() : clients->ops).stream();
  }
  [[nodiscard]] const WeightLayout& layout() const {
    require_open();
    return server != nullptr ? server->layout() : clients->layout;
  }
  void wait_for_python() const {
    for (const std::intptr_t foreign : *streams)
      stream().device().wait_for(std::bit_cast<void*>(foreign));
  }

  /// The values [first, end) of each row. A negative `end` is the end of the trainable weights.
  [[nodiscard]] Array view(DeviceSpan span, std::int64_t first, std::int64_t end, bool by_row,
                           bool read_only) const {
    Device& device = stream().device();
    return {device.buffer_at(span.data),
            span.data + first,
            by_row ? span.rows : -1,
            (end < 0 ? layout().trainable_end : end) - first,
            span.count,
            read_only,
            device.info().kind == DeviceKind::cuda ? device.info().ordinal : -1,
            streams};
  }
  [[nodiscard]] DeviceSpan span(const std::string& kind, std::size_t index) const {
    require_open();
    if (server != nullptr) return kind == "global" ? server->global() : server->state()[index];
    if (kind == "global" || kind == "weights")
      return kind == "global" ? clients->global : clients->weights;
    return (kind == "state"      ? clients->state
            : kind == "payloads" ? clients->payloads
                                 : clients->server_state)[index];
  }

  /// Runs one of the server's steps. Other ranks and threads may need Python meanwhile.
  template <class Step>
  auto on_server(Step step) const {
    require_open();
    const py::gil_scoped_release unlocked;
    wait_for_python();
    step(*server);
    stream().synchronise();
  }
};

using Sizes = std::vector<std::pair<std::string, std::int64_t>>;

/// What a Hooks object says of its strategy. A negative size is that of the trainable weights.
struct Declaration {
  py::handle hooks;
  std::vector<std::string> overridden;
  Sizes server_state, client_state, payloads;
  bool personal_models, every_model;

  [[nodiscard]] bool has(const char* hook) const {
    return std::ranges::count(overridden, hook) > 0;
  }
};

class PythonStrategy final : public Strategy {
 public:
  explicit PythonStrategy(Declaration declared) : declared_(std::move(declared)) {}

  StrategyNeeds declare(const WeightLayout& layout) override {
    const auto arrays = [&](const Sizes& sizes) {
      std::vector<NamedArray> all;
      all.reserve(sizes.size());
      for (const auto& [name, size] : sizes)
        all.push_back({name, size < 0 ? layout.trainable_end : round_up<std::int64_t>(size, 8)});
      return all;
    };
    const std::int64_t trainable = layout.trainable_values();
    std::int64_t sent = 0;
    for (const auto& [name, size] : declared_.payloads) sent += size < 0 ? trainable : size;
    return {.server_state = arrays(declared_.server_state),
            .client_state = arrays(declared_.client_state),
            .payloads = arrays(declared_.payloads),
            .personal_models = declared_.personal_models,
            .every_model = declared_.every_model,
            .extra_to_server = sent,
            .server_only = std::ranges::count(declared_.overridden, "aggregate") ==
                               std::ssize(declared_.overridden) &&
                           declared_.payloads.empty(),
            .whole_cohorts = true};
  }

  void personalise(ClientContext& client) const override {
    call("personalise", {.clients = &client});
  }
  void before_training(ClientContext& client) const override {
    for (const DeviceSpan& payload : client.payloads) client.ops.zero(payload);
    call("before_training", {.clients = &client});
  }
  void after_training(ClientContext& client) const override {
    call("after_training", {.clients = &client});
  }
  void aggregate(ServerContext& server) const override {
    declared_.has("aggregate") ? call("aggregate", {.server = &server})
                               : Strategy::aggregate(server);
  }

 private:
  void call(const char* hook, const Call& arguments) const {
    if (!declared_.has(hook)) return;
    arguments.stream().synchronise();
    std::string traceback;
    {
      const py::gil_scoped_acquire locked;
      const auto open = std::make_shared<Call>(arguments);
      traceback = declared_.hooks.attr("call")(hook, open).cast<std::string>();
      *open = {};
    }
    arguments.wait_for_python();
    if (!traceback.empty()) throw std::runtime_error(traceback);
  }

  Declaration declared_;
};

py::list tensors_of(const Call& call) {
  py::list all;
  for (const Parameter& tensor : call.layout().tensors) {
    if (tensor.role() != Role::running_statistic)
      all.append(py::make_tuple(tensor.name, tensor.offset, tensor.offset + tensor.count()));
  }
  return all;
}

py::bytes reports_of(const Call& call) {
  static_assert(sizeof(ClientReport) == 32);
  call.require_open();
  const auto bytes =
      std::as_bytes(call.server != nullptr ? call.server->reports()
                                           : std::span<const ClientReport>(call.clients->reports));
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void bind_server_steps(py::class_<Call, std::shared_ptr<Call>>& calls) {
  calls
      .def("average",
           [](const Call& call) {
             call.on_server([](ServerContext& server) { server.average({}, {}); });
           })
      // Momentum with no memory and no step leaves the mean update in the last array of the state.
      .def("mean_update",
           [](const Call& call) {
             call.on_server([](ServerContext& server) {
               server.average({ServerRule::momentum, 0}, server.state().last(1));
             });
           })
      .def("average_with",
           [](const Call& call, const std::vector<double>& weights) {
             call.on_server([&](ServerContext& server) { server.average_with(weights); });
           })
      .def("add_payloads",
           [](const Call& call, int payload, std::size_t state) {
             call.on_server([&](ServerContext& server) {
               server.add_payloads(payload, server.state()[state]);
             });
           })
      .def("models", [](const Call& call) {
        DeviceSpan models;
        call.on_server([&](ServerContext& server) { models = server.models(); });
        return call.view(models, 0, -1, true, false);
      });
}

}  // namespace

PythonMethod::PythonMethod(std::string name, py::handle hooks) : name_(std::move(name)) {
  if (std::ranges::count(Registry<Method>::all(), name_, &Method::name) > 0)
    throw InputError("{} is a built-in method: give your strategy another name", name_);
  const Declaration declared{hooks,
                             hooks.attr("overridden").cast<std::vector<std::string>>(),
                             hooks.attr("server_state").cast<Sizes>(),
                             hooks.attr("client_state").cast<Sizes>(),
                             hooks.attr("payloads").cast<Sizes>(),
                             hooks.attr("personal_models").cast<bool>(),
                             hooks.attr("every_model").cast<bool>()};
  const Registry<Method> entry(
      {name_, "Written in Python", {}, [declared](const Hyperparameters& /*none*/) {
         return std::make_unique<PythonStrategy>(declared);
       }});
}

PythonMethod::~PythonMethod() { Registry<Method>::remove(name_); }

void bind_calls(py::module_& module) {
  py::class_<Call, std::shared_ptr<Call>> calls(module, "Call");
  calls
      .def("array",
           [](const Call& call, const std::string& kind, std::size_t index, std::int64_t size) {
             const bool shared =
                 call.clients != nullptr && (kind == "global" || kind == "server_state");
             return call.view(call.span(kind, index), 0, size, call.clients != nullptr, shared);
           })
      .def("statistics",
           [](const Call& call) {
             const DeviceSpan model = call.span(call.server != nullptr ? "global" : "weights", 0);
             return call.view(model, call.layout().trainable_end, model.count,
                              call.clients != nullptr, false);
           })
      .def("round",
           [](const Call& call) {
             call.require_open();
             return call.server != nullptr ? call.server->round() : call.clients->round;
           })
      .def("learning_rate",
           [](const Call& call) {
             call.require_open();
             return call.clients->learning_rate;
           })
      .def("correct_steps",
           [](const Call& call, float proximal, const std::string& kind, std::size_t index) {
             const DeviceSpan global = call.span("global", 0);
             call.clients->correction = {proximal, proximal == 0 ? nullptr : global.data,
                                         kind.empty() ? nullptr : call.span(kind, index).data};
           })
      .def("tensors", tensors_of)
      .def("reports", reports_of);
  bind_server_steps(calls);
}

}  // namespace fedbench::python
