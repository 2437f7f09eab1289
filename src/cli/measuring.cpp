#include "cli/measuring.h"

#include <fmt/ranges.h>

#include "report/results_json.h"

namespace flatout::cli {
namespace {

std::vector<std::string> parse_precisions(std::string_view text) {
  std::vector<std::string> precisions = split(text, ',');
  std::ranges::transform(precisions, precisions.begin(), engines::parse_precision);
  return precisions;
}

records::Load::Kind parse_load(std::string_view text) {
  const auto& names = records::Load::kNames;
  const auto* found = std::ranges::find(names, lower_case(text));
  if (found == names.end()) throw UsageError("'{}' is not one of {}", text, fmt::join(names, ", "));
  return static_cast<records::Load::Kind>(found - names.begin());
}

double parse_tolerance(std::string_view text) {
  return text.ends_with('%') || text == "0" ? parse_share(text) : parse_positive(text);
}

}  // namespace

std::vector<Argument> measuring_arguments(commands::MeasureOptions& options) {
  return {
      values("MODEL", "FILE", "ONNX, TFLite or OpenVINO IR (.xml) models", options.models),
      values("--on", "TARGET",
             "Such as ort:cpu,threads=1; repeatable (default: all that are usable)",
             options.targets),
      value("--batch", "LIST", "Items in a call: 8, 1,2,4 or 1..64 (default: the model's)",
            options.batches, counts_up_to(kMostBatch)),
      value("--threads", "LIST", "Threads of all streams together (default: one for each core)",
            options.threads, counts_up_to(engines::kMaxThreads)),
      value("--streams", "LIST", "Calls in flight at once", options.streams,
            counts_up_to(engines::kMaxStreams)),
      value("--precision", "LIST", "fp32, tf32, fp16, bf16 or int8 (default: the file's own)",
            options.precisions, parse_precisions),
      values("--shape", "NAME=1x3x224x224", "An input's shape; repeatable", options.inputs.shapes),
      value("--image", "WxH", "The size of the image input", options.inputs.image, parse_size),
      values("--input", "NAME=FILE",
             "A .npy array or an image (default: seeded random data); repeatable",
             options.inputs.files),
      value("--seed", "N", "For the random data", options.inputs.seed,
            [](std::string_view text) { return text == "0" ? 0 : parse_count(text, UINT32_MAX); }),
      value("--load", "KIND", "single, saturated, paced or poisson", options.load, parse_load),
      value("--rate", "N", "Items a second, for a paced or Poisson load", options.rate, parse_rate),
      value("--budget", "TIME", "The most time to spend measuring, such as 30s",
            options.budget_seconds, parse_seconds),
      value("--memory", "SIZE", "Limit on each candidate's memory (default: half of what is free)",
            options.memory_bytes, parse_bytes),
      value("--timeout", "TIME", "Limit on a candidate's loading, and on any one call",
            options.timeout_seconds, parse_seconds),
      value("--tolerance", "SHARE",
            "The error allowed, over the outputs' range (default: by precision)", options.tolerance,
            parse_tolerance),
  };
}

Argument& named(std::vector<Argument>& arguments, std::string_view name) {
  return *std::ranges::find(arguments, name, &Argument::name);
}

ReportFiles::ReportFiles(const commands::MeasureOptions& options,
                         std::initializer_list<std::optional<std::filesystem::path>> other_inputs)
    : models_(options.models), inputs_(options.models) {
  for (const std::string& text : options.inputs.files) {
    inputs_.insert(inputs_.end(), {text, text.substr(text.find('=') + 1)});
  }
  for (const std::string& text : options.targets) {
    if (const auto file = engines::parse_target(text).option("file")) inputs_.emplace_back(*file);
  }
  for (const auto& other : other_inputs) {
    if (other) inputs_.push_back(*other);
  }
}

OutputFile* ReportFiles::open(const std::optional<std::filesystem::path>& path) {
  if (!path) return nullptr;
  refuse_overwriting(inputs_, *path);
  for (const std::filesystem::path& model : models_)
    refuse_overwriting(graph::weight_files(model), *path);
  for (const OutputFile& other : files_) {
    if (weakly_canonical(absolute(other.path())) == weakly_canonical(absolute(*path))) {
      throw UsageError("{} is named for two outputs", path->string());
    }
  }
  return &files_.emplace_back(*path);
}

ExitStatus finish(const records::BenchRecord& record, OutputFile* csv_file) {
  if (csv_file != nullptr && record.has_figures()) csv_file->commit(report::to_csv(record.results));
  if (record.interrupted) throw Cancelled();
  if (!record.failure.empty()) throw Error("{}", record.failure);
  return kDone;
}

}  // namespace flatout::cli
