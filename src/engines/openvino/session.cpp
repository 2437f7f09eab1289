#include "engines/openvino/session.h"

#include <fmt/ranges.h>

#include <fstream>
#include <numeric>

#include "core/machine.h"
#include "core/quoting.h"
#include "core/scratch_folder.h"
#include "engines/openvino/api.h"
#include "records/placement.h"

namespace flatout::engines::openvino {
namespace {

constexpr PerType<ov_element_type_e> kTypes{F32, F16, BF16, F64, I8,  U8,     I16,
                                            U16, I32, U32,  I64, U64, BOOLEAN};

using Model = std::shared_ptr<ov_model_t>;
using Value = std::shared_ptr<ov_tensor_t>;

// For "f32", or the end of a kernel's name such as "jit_avx512_I8". Empty for other types.
std::string precision_named(const std::string& text) {
  static const Options names{{"f32", "fp32"},  {"fp32", "fp32"}, {"f16", "fp16"}, {"fp16", "fp16"},
                             {"bf16", "bf16"}, {"i8", "int8"},   {"u8", "int8"}};
  const auto found = names.find(lower_case(split(text, '_').back()));
  return found == names.end() ? "" : found->second;
}

Options properties(const Setup& setup, const std::string& capabilities) {
  const Target& target = setup.target;
  const auto yes_if = [](bool condition) { return condition ? "YES" : "NO"; };
  Options all = target.options;
  std::erase_if(all, [](const auto& entry) { return !is_property(entry.first); });
  if (const auto folder = target.option("cache")) all.emplace("CACHE_DIR", *folder);
  if (setup.profiled) all.emplace("PERF_COUNT", "YES");
  all.emplace("PERFORMANCE_HINT", target.streams() == 1 ? "LATENCY" : "THROUGHPUT");
  // An NPU has one precision and no streams.
  if (target.device.starts_with("npu")) return all;

  all.emplace("NUM_STREAMS", std::to_string(target.streams()));
  // Left to itself it drops to 16 bits, and asked for a kind that it lacks, it takes the other.
  const std::string precision = setup.precision();
  const bool is_narrow = precision.ends_with("16") && contains(capabilities, upper_case(precision));
  const char* narrow = precision == "fp16" ? "f16" : "bf16";
  all.emplace("INFERENCE_PRECISION_HINT", is_narrow ? narrow : "f32");
  if (target.device != "cpu") return all;
  if (const auto threads = target.threads()) {
    all.emplace("INFERENCE_NUM_THREADS", std::to_string(*threads));
    all.emplace("ENABLE_HYPER_THREADING", yes_if(*threads > usable_physical_cores()));
  }
  if (const auto pin = target.flag("pin")) all.emplace("ENABLE_CPU_PINNING", yes_if(*pin));
  if (const auto denormals = target.option("denormals")) {
    all.emplace("CPU_DENORMALS_OPTIMIZATION", yes_if(denormals == "flush"));
  }
  return all;
}

Model read_model(const Core& core, const Setup& setup) {
  const auto read = [&](const std::filesystem::path& path) {
    return create(FLATOUT_OV(ov_model_free), FLATOUT_OV(ov_core_read_model), core.get(),
                  path.c_str(), nullptr);
  };
  if (!setup.bytes) return read(setup.model.path);
  if (setup.model.format == graph::Format::kOnnx) {
    return create(FLATOUT_OV(ov_model_free), FLATOUT_OV(ov_core_read_model_from_memory_buffer),
                  core.get(), setup.bytes->data(), setup.bytes->size(), nullptr);
  }
  // It reads TFLite only from a file of that suffix.
  const ScratchFolder folder;
  std::ofstream(folder.path() / "model.tflite", std::ios::binary) << *setup.bytes;
  return read(folder.path() / "model.tflite");
}

// Its own place for each of the file's inputs: by name, unless some have none that it knows.
std::vector<size_t> input_indices(const Model& model, const graph::ModelFile& file) {
  const auto name_of = [](auto get, auto... arguments) -> std::string {
    ov_output_const_port_t* port = nullptr;
    if (get(arguments..., &port) != OK) return "";
    std::string name = get_text(FLATOUT_OV(ov_port_get_any_name), port);
    FLATOUT_OV(ov_output_const_port_free)(port);
    return name;
  };
  std::vector<size_t> in_order(file.inputs.size());
  std::ranges::iota(in_order, 0);
  std::vector<size_t> by_name;
  for (const graph::InputSpec& input : file.inputs) {
    const std::string name =
        name_of(FLATOUT_OV(ov_model_const_input_by_name), model.get(), input.name.c_str());
    const auto found = std::ranges::find(in_order, name, [&](size_t i) {
      return name_of(FLATOUT_OV(ov_model_const_input_by_index), model.get(), i);
    });
    if (name.empty() || found == in_order.end()) return in_order;
    by_name.push_back(*found);
  }
  return by_name;
}

// Fixed shapes let it choose its kernels once.
void fix_shapes(const Model& model, const Setup& setup, const std::vector<size_t>& input_indices) {
  const bool is_stale = !setup.bytes && graph::overrides_fixed_sizes(setup.model, setup.shapes);
  if (setup.shapes.empty() || !(is_stale || FLATOUT_OV(ov_model_is_dynamic)(model.get()))) return;
  std::vector<size_t> indices;
  std::vector<std::vector<ov_dimension_t>> dims(setup.shapes.size());
  std::vector<ov_partial_shape_t> shapes;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (setup.shapes[i].empty()) continue;
    for (const int64_t dim : setup.shapes[i]) dims[i].push_back({dim, dim});
    indices.push_back(input_indices[i]);
    shapes.push_back({{std::ssize(dims[i]), std::ssize(dims[i])}, dims[i].data()});
  }
  if (indices.empty()) return;
  check(FLATOUT_OV(ov_model_reshape_by_port_indexes)(model.get(), indices.data(), shapes.data(),
                                                     shapes.size()));
}

// What the streams share.
struct Compiled {
  explicit Compiled(const Setup& setup)
      : file(setup.model), device(upper_case(setup.target.device)), name(full_name(core, device)) {
    const Model source = read_model(core, setup);
    inputs = input_indices(source, file);
    fix_shapes(source, setup, inputs);
    const std::string capabilities = get_text(FLATOUT_OV(ov_core_get_property), core.get(),
                                              device.c_str(), "OPTIMIZATION_CAPABILITIES");
    // The core takes this one only with the call. It would gather a GPU's requests into batches.
    constexpr const char* kBatching = "ALLOW_AUTO_BATCHING";
    for (const auto& [key, value] : properties(setup, capabilities)) {
      if (key == kBatching) continue;
      check(
          FLATOUT_OV(ov_core_set_property)(core.get(), device.c_str(), key.c_str(), value.c_str()));
    }
    ov_compiled_model_t* made = nullptr;
    check(FLATOUT_OV(ov_core_compile_model)(core.get(), source.get(), device.c_str(), 2, &made,
                                            kBatching,
                                            setup.target.option(kBatching).value_or("NO").c_str()));
    model.reset(made, FLATOUT_OV(ov_compiled_model_free));
  }

  std::string property(const char* key) const {
    return get_text(FLATOUT_OV(ov_compiled_model_get_property), model.get(), key);
  }

  graph::ModelFile file;
  Core core = make_core();
  std::string device;
  std::string name;
  std::vector<size_t> inputs;
  std::shared_ptr<ov_compiled_model_t> model;
};

class Request : public Session {
 public:
  Request(std::shared_ptr<const Compiled> compiled, const Setup& setup)
      : compiled_(std::move(compiled)),
        is_asynchronous_(setup.target.streams() > 1),
        request_(create(FLATOUT_OV(ov_infer_request_free),
                        FLATOUT_OV(ov_compiled_model_create_infer_request),
                        compiled_->model.get())),
        process_bytes_(compiled_->device == "CPU" ? setup.process_bytes : 0),
        on_stop_(setup.stop, [this] { FLATOUT_OV(ov_infer_request_cancel)(request_.get()); }) {}

  void set_inputs(const Tensors& inputs) override {
    const auto is_same = [](const Tensor& a, const Tensor& b) {
      return a.data == b.data && a.type == b.type && a.dims == b.dims;
    };
    if (std::ranges::equal(inputs, inputs_, is_same)) {
      inputs_ = inputs;
      return;
    }
    Tensors kept;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const size_t index = compiled_->inputs[i];
      Tensor& input = kept.emplace_back(inputs[i].as(input_type(index)));
      const auto value =
          create(FLATOUT_OV(ov_tensor_free), FLATOUT_OV(ov_tensor_create_from_host_ptr),
                 code_of(kTypes, input.type), ov_shape_t{std::ssize(input.dims), input.dims.data()},
                 static_cast<void*>(input.data.get()));
      check(FLATOUT_OV(ov_infer_request_set_input_tensor_by_index)(request_.get(), index,
                                                                   value.get()));
    }
    inputs_ = kept;
  }

  void run() override {
    ++calls_;
    if (is_asynchronous_) {
      check(FLATOUT_OV(ov_infer_request_start_async)(request_.get()));
      return check(FLATOUT_OV(ov_infer_request_wait)(request_.get()));
    }
    // It has no limit of its own.
    if (process_bytes_ > 0 && !limit_)
      limit_.emplace(process_bytes_ - static_cast<double>(resident_bytes()));
    check(FLATOUT_OV(ov_infer_request_infer)(request_.get()));
  }

  Tensors outputs() override {
    Tensors tensors;
    for (size_t i = 0; i < compiled_->file.outputs.size(); ++i) {
      ov_tensor_t* found = nullptr;
      const char* name = compiled_->file.outputs[i].c_str();
      if (FLATOUT_OV(ov_infer_request_get_tensor)(request_.get(), name, &found) != OK) {
        check(FLATOUT_OV(ov_infer_request_get_output_tensor_by_index)(request_.get(), i, &found));
      }
      tensors.push_back(view_of({found, FLATOUT_OV(ov_tensor_free)}));
    }
    return tensors;
  }

  records::Placement placement() override {
    const bool is_cpu = compiled_->device == "CPU";
    const std::string ran_on = compiled_->property("EXECUTION_DEVICES");
    if (!is_cpu && contains(ran_on, "CPU")) throw Error("OpenVINO ran it on {}", ran_on);
    // Only the CPU names its kernels without being profiled.
    std::string precision = is_cpu ? records::main_precision(layers(false)) : "";
    if (!is_cpu && compiled_->file.precision == "int8") precision = "int8";
    if (precision.empty())
      precision = precision_named(compiled_->property("INFERENCE_PRECISION_HINT"));
    return {compiled_->name,
            is_cpu ? records::DeviceKind::kCpu : records::DeviceKind::kAccelerator,
            version(),
            precision,
            is_cpu ? std::atoi(compiled_->property("INFERENCE_NUM_THREADS").c_str()) : 0,
            is_cpu ? 0 : 1};
  }

  // It gives each layer's mean over all calls, the cold first one too, and no starting times.
  std::vector<records::Layers> profile(int calls) override {
    const records::Layers before = layers(true);
    const auto earlier_calls = static_cast<double>(calls_);
    for (int i = 0; i < calls; ++i) run();
    records::Layers after = layers(true);
    double clock = 0;
    for (size_t i = 0; i < after.size(); clock += after[i++].seconds) {
      after[i].start_seconds = clock;
      if (before.size() != after.size()) continue;
      const double change = (after[i].seconds - before[i].seconds) * earlier_calls / calls;
      after[i].seconds = std::max(0.0, after[i].seconds + change);
    }
    return {after};
  }

 private:
  ElementType input_type(size_t index) const {
    const auto port =
        create(FLATOUT_OV(ov_output_const_port_free), FLATOUT_OV(ov_compiled_model_input_by_index),
               compiled_->model.get(), index);
    ov_element_type_e code{};
    check(FLATOUT_OV(ov_port_get_element_type)(port.get(), &code));
    return type_with(kTypes, code).value();
  }

  static Tensor view_of(const Value& value) {
    ov_element_type_e code{};
    check(FLATOUT_OV(ov_tensor_get_element_type)(value.get(), &code));
    const auto type = type_with(kTypes, code);
    if (!type) return {.dims = {0}};
    ov_shape_t shape{};
    check(FLATOUT_OV(ov_tensor_get_shape)(value.get(), &shape));
    const Dims dims(shape.dims, shape.dims + shape.rank);
    FLATOUT_OV(ov_shape_free)(&shape);
    void* data = nullptr;
    check(FLATOUT_OV(ov_tensor_data)(value.get(), &data));
    return Tensor::view(*type, dims, value, data);
  }

  records::Layers layers(bool only_timed) const {
    ov_profiling_info_list_t list{};
    if (FLATOUT_OV(ov_infer_request_get_profiling_info)(request_.get(), &list) != OK) return {};
    records::Layers layers;
    for (const ov_profiling_info_t& info : std::span(list.profiling_infos, list.size)) {
      if (only_timed && info.status != ov_profiling_info_t::EXECUTED) continue;
      const double seconds = 1e-6 * static_cast<double>(info.real_time);
      layers.push_back({info.node_name, info.node_type, info.exec_type, compiled_->device,
                        precision_named(info.exec_type), 0, seconds});
    }
    FLATOUT_OV(ov_profiling_info_list_free)(&list);
    return layers;
  }

  std::shared_ptr<const Compiled> compiled_;
  bool is_asynchronous_;
  int64_t calls_ = 0;
  Tensors inputs_;
  std::shared_ptr<ov_infer_request_t> request_;
  double process_bytes_;
  std::optional<AllocationLimit> limit_;
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace

Sessions open_sessions(const Setup& setup) {
  const auto compiled = std::make_shared<const Compiled>(setup);
  Sessions sessions;
  for (int stream = 0; stream < setup.target.streams(); ++stream) {
    sessions.push_back(std::make_unique<Request>(compiled, setup));
  }
  return sessions;
}

std::vector<std::string> recipe(const Setup& setup) {
  std::vector<std::string> shapes;
  for (size_t i = 0; i < setup.shapes.size(); ++i) {
    if (setup.shapes[i] == setup.model.inputs[i].dims) continue;
    shapes.push_back(fmt::format("{}: [{}]", python_string(setup.model.inputs[i].name),
                                 fmt::join(setup.shapes[i], ", ")));
  }
  std::vector<std::string> lines{
      "import openvino", "core = openvino.Core()",
      fmt::format("model = core.read_model({})", python_string(setup.model.path))};
  if (!shapes.empty())
    lines.push_back(fmt::format("model.reshape({{{}}})", fmt::join(shapes, ", ")));
  lines.push_back(fmt::format("compiled = core.compile_model(model, {}, {})",
                              python_string(upper_case(setup.target.device)),
                              python_dict(properties(setup, "FP16 BF16"))));
  if (setup.target.streams() > 1)
    lines.push_back(
        fmt::format("requests = openvino.AsyncInferQueue(compiled, {})", setup.target.streams()));
  return lines;
}

}  // namespace flatout::engines::openvino
