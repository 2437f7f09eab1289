#include "report/text.h"

#include <fmt/format.h>

#include <map>

#include "core/units.h"
#include "report/tune_text.h"

namespace flatout::report {
namespace {

using records::ModelRecord;

std::string with_prefix(double amount, std::string_view unit) {
  std::string_view prefix;
  for (const std::string_view larger : {"k", "M", "G"}) {
    if (amount < 999.95) break;
    amount /= 1000;
    prefix = larger;
  }
  return fmt::format("{:.4g} {}{}", amount, prefix, unit);
}

std::string operators_text(const std::vector<ModelRecord::Operator>& operators) {
  if (operators.empty()) return "none";
  std::map<std::string, int> counts;
  for (const ModelRecord::Operator& found : operators) ++counts[found.type];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [type, count] : counts) parts.push_back(fmt::format("{} {}", count, type));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(safe, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, '?');
  return safe;
}

std::string to_text(const records::RunRecord& run) {
  std::string made =
      format_size(run.output_size) + (run.pages > 1 ? ", " + counted(run.pages, "page") : "");
  std::string others;
  if (const auto& folder = run.folder) {
    made = counted(std::ssize(folder->done), "image");
    for (const auto& [count, what] :
         {std::pair(folder->failed.size(), "failed"),
          std::pair(folder->existing.size(), "done before"),
          std::pair(folder->not_images.size(), "skipped as not images")}) {
      if (count > 0) others += fmt::format("; {} {}", count, what);
    }
    if (folder->done.empty())
      return fmt::format("{}: no images written{}\n", printable(run.output), others);
  }
  if (run.verified_error)
    others +=
        fmt::format("; differs from ONNX Runtime by {:.2g} of the range at most, where sampled",
                    *run.verified_error);
  return fmt::format("{}: {} in {}, {:.3g} MP/s, {} peak memory, {} on {} with {}{}\n",
                     printable(run.output), made, format_seconds(run.seconds),
                     run.megapixels_per_second(),
                     format_bytes(static_cast<double>(run.peak_rss_bytes)), run.method, run.target,
                     counted(run.threads, "thread"), others);
}

std::string to_text(const ModelRecord& model) {
  std::string text;
  const auto line = [&](std::string_view label, std::string_view value) {
    text += fmt::format("{:<18}{}\n", label, printable(value));
  };
  line("model", fmt::format("{}, opset {}, {}", model.model, model.opset,
                            with_prefix(static_cast<double>(model.parameters),
                                        model.parameters < 1000 ? "parameters" : " parameters")));
  for (const auto& [label, ports] :
       {std::pair("input", &model.inputs), std::pair("output", &model.outputs)}) {
    for (const ModelRecord::Port& port : *ports) {
      line(label, fmt::format("{}: {} [{}]", port.name, port.type, fmt::join(port.dims, ", ")));
    }
  }
  if (const auto& geometry = model.geometry) {
    const auto [down, across] = geometry->scale;
    line("arithmetic", with_prefix(geometry->flops_per_pixel, "FLOP for each input pixel"));
    line("scale", down == across ? fmt::format("{:g}", across)
                                 : fmt::format("{:g} across, {:g} down", across, down));
    line("halo",
         fmt::format("{} px{}", geometry->halo_px,
                     model.global_operators.empty() ? "" : ", apart from the global operators"));
    line("alignment", fmt::format("{} px", geometry->alignment_px));
    if (geometry->trim_px > 0) {
      line("trims", fmt::format("{} px a side, which run makes up by repeating the edge",
                                geometry->trim_px));
    }
  }
  line("global operators", operators_text(model.global_operators));
  line("runs on", model.target.value_or("nothing"));
  line("because", model.reason);
  return model.tiles ? text + '\n' + to_text(*model.tiles) : text;
}

}  // namespace flatout::report
