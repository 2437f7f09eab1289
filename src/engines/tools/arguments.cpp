#include <fmt/ranges.h>

#include "core/units.h"
#include "engines/tools/tools.h"

namespace flatout::engines::tools {
namespace {

using Arguments = std::vector<std::string>;

template <class Spell>
std::string each_shape(const Job& job, std::string_view separator, const Spell& spell) {
  std::vector<std::string> shapes;
  shapes.reserve(job.shapes.size());
  for (const auto& [name, dims] : job.shapes) shapes.push_back(spell(name, dims));
  return fmt::to_string(fmt::join(shapes, separator));
}

void add_build_flags(const Job& job, Arguments& arguments) {
  const bool is_dla = job.target.device != "gpu";
  // From version 11 the precision is the model's own.
  const bool has_precisions = job.help.empty() || contains(job.help, "--fp16");
  const auto asked = job.target.precision();
  const bool needs_flag = asked && asked != "fp32" && asked != "tf32";
  if (needs_flag && !job.help.empty() && !contains(job.help, "--" + *asked))
    throw Error("this trtexec has no --{}; export the model in that precision", *asked);
  const std::string precision = asked.value_or(is_dla && has_precisions ? "fp16" : "fp32");
  if (precision == "fp32" && contains(job.help, "--noTF32")) arguments.emplace_back("--noTF32");
  if (precision != "fp32" && precision != "tf32") arguments.push_back("--" + precision);
  if (is_dla) arguments.emplace_back("--allowGPUFallback");
}

// Copies are timed, and CUDA graphs are off unless asked for, whatever the version's defaults.
Arguments for_trtexec(const Job& job) {
  const Target& target = job.target;
  Arguments arguments{(job.is_built ? "--loadEngine=" : "--onnx=") + job.file,
                      fmt::format("--duration={}", job.seconds)};
  if (!job.is_built) add_build_flags(job, arguments);
  if (target.device != "gpu") arguments.push_back("--useDLACore=" + target.device.substr(3));
  if (!job.shapes.empty()) {
    arguments.push_back("--shapes=" +
                        each_shape(job, ",", [](const std::string& name, const Dims& dims) {
                          return fmt::format("{0}{1}{0}:{2}", contains(name, ":") ? "'" : "", name,
                                             fmt::join(dims, "x"));
                        }));
  }
  if (target.streams() > 1) {
    arguments.push_back(fmt::format("--{}={}",
                                    contains(job.help, "--infStreams") ? "infStreams" : "streams",
                                    target.streams()));
  }
  const bool wants_graph = target.flag("graph").value_or(false);
  if (wants_graph != contains(job.help, "--noCudaGraph"))
    arguments.emplace_back(wants_graph ? "--useCudaGraph" : "--noCudaGraph");
  if (contains(job.help, "--includeDataTransfers"))
    arguments.emplace_back("--includeDataTransfers");
  return arguments;
}

Arguments for_benchmark_app(const Job& job) {
  const Target& target = job.target;
  const std::string streams = std::to_string(target.streams());
  Arguments arguments{"-m",     job.file,
                      "-d",     upper_case(target.device),
                      "-t",     std::to_string(job.seconds),
                      "-api",   target.streams() > 1 ? "async" : "sync",
                      "-nireq", streams};
  const auto add = [&](const char* flag, const std::string& value) {
    arguments.insert(arguments.end(), {flag, value});
  };
  if (job.help.empty() || contains(job.help, "-hint")) add("-hint", "none");
  if (!target.device.starts_with("npu")) add("-nstreams", streams);
  if (target.threads() && target.device == "cpu")
    add("-nthreads", std::to_string(*target.threads()));
  const bool names_types = job.help.empty() || contains(job.help, "-infer_precision");
  if (const auto precision = target.precision(); precision && precision != "int8" && names_types)
    add("-infer_precision", precision == "bf16" ? "bf16" : "f" + precision->substr(2));
  // Otherwise it gives bytes to whatever looks like an image, and times their conversion too.
  if (job.takes_floats && names_types) add("-ip", "f32");
  if (!job.shapes.empty()) {
    add("-shape", each_shape(job, ",", [&](const std::string& name, const Dims& dims) {
          return fmt::format("{}[{}]", job.shapes.size() > 1 ? name : "", fmt::join(dims, ","));
        }));
  }
  return arguments;
}

Arguments for_benchmark_model(const Job& job) {
  const Target& target = job.target;
  if (target.streams() > 1)
    throw Error("benchmark_model makes one call at a time, and takes no streams");
  Arguments arguments{"--graph=" + job.file, fmt::format("--min_secs={}", job.seconds),
                      "--num_runs=3", fmt::format("--max_secs={}", job.seconds + 150)};
  const bool is_narrow = target.precision() == "fp16";
  if (target.threads()) arguments.push_back(fmt::format("--num_threads={}", *target.threads()));
  if (target.device == "gpu")
    arguments.insert(arguments.end(),
                     {"--use_gpu=true", fmt::format("--gpu_precision_loss_allowed={}", is_narrow)});
  if (target.device == "nnapi") arguments.emplace_back("--use_nnapi=true");
  if (target.device == "nnapi" && is_narrow) arguments.emplace_back("--nnapi_allow_fp16=true");
  if (target.device == "cpu" && is_narrow) arguments.emplace_back("--xnnpack_force_fp16=true");
  if (const auto delegate = target.option("delegate"))
    arguments.push_back("--external_delegate_path=" + *delegate);
  if (!job.shapes.empty()) {
    arguments.push_back(
        "--input_layer=" +
        each_shape(job, ",", [](const std::string& name, const Dims&) { return name; }));
    arguments.push_back("--input_layer_shape=" +
                        each_shape(job, ":", [](const std::string&, const Dims& dims) {
                          return fmt::to_string(fmt::join(dims, ","));
                        }));
  }
  return arguments;
}

// A conversion may have another layout, so of the model's shapes it takes the batch, and what it
// leaves free.
std::vector<Dims> shapes_for(const graph::ModelFile& own, const std::vector<Dims>& given) {
  std::vector<Dims> shapes;
  for (const graph::InputSpec& input : own.inputs) {
    const Dims like = shapes.size() < given.size() ? given[shapes.size()] : Dims{};
    Dims& dims = shapes.emplace_back(input.dims);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (axis < like.size() && (axis == 0 || dims[axis] < 0)) dims[axis] = like[axis];
      if (dims[axis] < 0)
        throw Error("{}: its input '{}' has a free size that the model does not give", own.path,
                    input.name);
    }
  }
  return shapes;
}

}  // namespace

Job job_for(const Setup& setup) {
  const auto own_file = setup.target.option("file");
  const graph::ModelFile model = own_file ? graph::read_model_file(*own_file) : setup.model;
  Job job{setup.target, model.path, model.format == graph::Format::kTensorRtEngine};
  job.takes_floats = std::ranges::count(model.inputs, ElementType::kFloat32,
                                        &graph::InputSpec::type) == std::ssize(model.inputs);
  // Left alone, some tools choose a narrower type than the file's.
  if (!job.is_built && setup.target.engine != "trtexec")
    job.target.options.emplace("precision", model.precision);
  if (setup.model.format == graph::Format::kTensorRtEngine && job.is_built &&
      setup.target.precision())
    throw Error("a built engine has its own precision; for another, give the ONNX file");
  const graph::ModelFile& declared = job.is_built ? setup.model : model;
  const std::vector<Dims> shapes =
      own_file && !job.is_built ? shapes_for(model, setup.shapes) : setup.shapes;
  if (std::ranges::equal(shapes, declared.inputs, {}, {}, &graph::InputSpec::dims)) return job;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (!shapes[i].empty()) job.shapes.emplace_back(declared.inputs[i].name, shapes[i]);
  }
  return job;
}

std::vector<std::string> arguments_for(const Job& job) {
  if (job.target.engine == "trtexec") return for_trtexec(job);
  return job.target.engine == "benchmark_app" ? for_benchmark_app(job) : for_benchmark_model(job);
}

}  // namespace flatout::engines::tools
