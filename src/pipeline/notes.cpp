#include "pipeline/notes.h"

#include <fmt/ranges.h>

#include "core/units.h"

namespace flatout::pipeline {
namespace {

// Some clipping is usual where a picture is saturated.
constexpr double kNotableClipping = 0.02;

std::string cause_of_clipping(const Written& written) {
  const Losses& losses = written.losses;
  std::vector<float> ends{losses.least, losses.most};
  std::erase_if(ends, [](float end) { return end == 0 || end == 1; });
  const std::string span =
      fmt::format(": they reach {:.3g} where 0 to 1 fits", fmt::join(ends, " and "));
  if (written.input.type == image::SampleType::kFloat32)
    return span + ", and a float .tif keeps them";
  if (written.output.colour_bands() != written.input.colour_bands())
    return span + "; scores need --argmax or --depth 32, and a picture --output-range";
  if (losses.most > 8) return span + "; the model may need --range 255";
  return span +
         (losses.least < -0.25 ? "; the model may need --range=-1,1, or --mean and --std" : "");
}

}  // namespace

void note_losses(const Written& written, const std::optional<records::Placement>& placement,
                 records::RunRecord& record) {
  const auto& [input, output, format, conventions, losses] = written;
  if (losses.not_finite > 0 && placement && placement->precision.contains("16")) {
    throw Error("it overflows in {}, which gave NaN or infinity for {}; run it in fp32",
                placement->precision, counted(losses.not_finite, "sample"));
  }
  if (output.holds_labels && losses.clipped > losses.not_finite) {
    throw Error("its labels do not fit in {} bits; give a greater --depth",
                8 * sample_bytes(output.type));
  }
  if (output.type != input.type && !conventions.depth && !output.holds_labels) {
    record.notes.push_back(
        fmt::format("the output has {} bits a sample, fewer than the input; a .tif keeps them all",
                    8 * sample_bytes(output.type)));
  }
  if (format != image::Format::kTiff && (input.metadata.georeference || input.metadata.nodata)) {
    record.notes.emplace_back(
        "the output has no georeferencing or nodata value; a .tif keeps them");
  }
  record.clipped_fraction = static_cast<double>(losses.clipped) / Shape{1, output.size}.pixels() /
                            static_cast<double>(output.bands);
  if (losses.not_finite > 0) {
    record.notes.push_back(
        fmt::format("the model gave NaN or infinity for {}", counted(losses.not_finite, "sample")));
    record.notes.emplace_back(
        "that often means that it expects other values: see --range, --mean and --std");
  } else if (record.clipped_fraction >= kNotableClipping) {
    record.notes.push_back(
        fmt::format("{:.0f}% of the output's samples were out of range, and clipped{}",
                    100 * record.clipped_fraction, cause_of_clipping(written)));
  }
}

void note_placement(const records::Placement& placement,
                    const std::vector<engines::Target>& targets, records::RunRecord& record) {
  const std::string& precision = placement.precision;
  const bool is_asked = std::ranges::count(targets, "int8", &engines::Target::precision) > 0;
  // A quantised model is exact in its own type.
  if (precision != "fp32" && !precision.empty() && (!precision.starts_with("int8") || is_asked)) {
    record.exact = false;
    record.notes.push_back(
        fmt::format("the precision was {}, so the result may not be exact", precision));
  }
  if (targets.size() == 1 && precision == "fp32" &&
      targets.front().precision().value_or("fp32") != "fp32") {
    record.notes.push_back(fmt::format("{} has no {} here, so it ran in fp32",
                                       targets.front().name(), *targets.front().precision()));
  }
  if (placement.kind == records::DeviceKind::kSoftware) {
    record.notes.push_back(placement.device + " is a software adapter: it computes on the CPU");
  }
  if (placement.fallback_layers > 0) {
    record.notes.push_back(fmt::format(
        "{} did not run on {}", counted(placement.fallback_layers, "layer"), placement.device));
  }
}

}  // namespace flatout::pipeline
