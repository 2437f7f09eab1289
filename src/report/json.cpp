#include "report/json.h"

#include "report/json_document.h"

namespace flatout::report {
namespace {

using records::ModelRecord;

Json describe_ports(const std::vector<ModelRecord::Port>& ports) {
  Json list = Json::array();
  for (const ModelRecord::Port& port : ports) {
    Json dims = Json::array();
    for (const std::string& dim : port.dims) {
      const Json number = Json::parse(dim, nullptr, false);
      dims.push_back(number.is_number_unsigned() ? number : Json(dim));
    }
    list.push_back({{"name", port.name}, {"type", port.type}, {"shape", dims}});
  }
  return list;
}

Json describe_run(const records::RunRecord& run) {
  Json shares = Json::array();
  for (const auto& [target, share] : run.shares)
    shares.push_back({{"target", target}, {"share", share}});
  return {
      {"format", kFormat},
      {"model", run.model},
      {"input", run.input},
      {"output", run.output},
      {"input_size", describe(run.input_size)},
      {"output_size", describe(run.output_size)},
      {"target", run.target},
      {"shares", shares},
      {"method", run.method},
      {"threads", run.threads},
      {"output_tile", describe(run.tile)},
      {"exact", run.exact},
      {"seconds", run.seconds},
      {"megapixels_per_second", run.megapixels_per_second()},
      {"work_factor", run.work_factor},
      {"peak_rss_mb", megabytes(run.peak_rss_bytes)},
      {"memory_limit_mb", megabytes(run.memory_limit_bytes)},
      {"clipped_fraction", run.clipped_fraction},
      {"seam_error", or_null(run.seam_error)},
      {"verified_error", or_null(run.verified_error)},
      {"pages", run.pages},
      {"notes", run.notes},
  };
}

}  // namespace

Json describe(const records::TileOption& option) {
  const auto if_cut = [&](const Json& value) { return option.work_factor > 0 ? value : Json(); };
  return {{"tile", describe(option.tile)},
          {"batch", option.batch},
          {"keeps", if_cut(describe(option.keeps))},
          {"columns", if_cut(option.count[kX])},
          {"rows", if_cut(option.count[kY])},
          {"divides_evenly", option.divides_evenly},
          {"inner_work_factor", if_cut(option.inner_work)},
          {"work_factor", if_cut(option.work_factor)},
          {"least_memory_mb", option.least_bytes / kMegabyte},
          {"usual_memory_mb", option.usual_bytes / kMegabyte},
          {"ruled_out", or_null(option.ruled_out)}};
}

Json describe(const records::TileTable& table) {
  Json options = Json::array();
  for (const records::TileOption& option : table.options) options.push_back(describe(option));
  const auto spans = [&](Axis axis) {
    Json list = Json::array();
    for (const auto& [input, kept, output_start] : table.grid[axis]) {
      list.push_back({{"input", {input.begin, input.end}},
                      {"take", {kept.begin - output_start, kept.end - output_start}},
                      {"put", {kept.begin, kept.end}}});
    }
    return list;
  };
  return {{"image", describe(table.image)},
          {"memory_mb", table.memory_bytes / kMegabyte},
          {"options", options},
          {"chosen", table.chosen ? describe(*table.chosen) : Json()},
          {"grid", {{"columns", spans(kX)}, {"rows", spans(kY)}}}};
}

std::string to_json(const records::RunRecord& run) {
  Json document = describe_run(run);
  if (!run.folder) return dump(document);
  for (const char* key : {"input_size", "output_size", "output_tile", "pages"}) document.erase(key);
  document.update({{"files", Json::array()},
                   {"failed", Json::array()},
                   {"existing", run.folder->existing},
                   {"not_images", run.folder->not_images}});
  for (const records::RunRecord& file : run.folder->done) {
    Json own = describe_run(file);
    for (const char* key : {"format", "model", "peak_rss_mb", "memory_limit_mb"}) own.erase(key);
    document["files"].push_back(own);
  }
  for (const auto& [input, message] : run.folder->failed)
    document["failed"].push_back({{"input", input}, {"error", message}});
  return dump(document);
}

std::string to_json(const ModelRecord& model) {
  const ModelRecord::Geometry geometry = model.geometry.value_or(ModelRecord::Geometry{});
  const auto if_known = [&](auto value) { return model.geometry ? Json(value) : Json(); };
  Json types = Json::array();
  Json names = Json::array();
  for (const ModelRecord::Operator& found : model.global_operators) {
    types.push_back(found.type);
    names.push_back(found.name);
  }
  return dump({
      {"format", kFormat},
      {"model", model.model},
      {"opset", model.opset},
      {"parameters", model.parameters},
      {"inputs", describe_ports(model.inputs)},
      {"outputs", describe_ports(model.outputs)},
      {"flops_per_pixel", if_known(geometry.flops_per_pixel)},
      {"scale", if_known(geometry.scale[kX])},
      {"scale_y", if_known(geometry.scale[kY])},
      {"halo_px", if_known(geometry.halo_px)},
      {"alignment_px", if_known(geometry.alignment_px)},
      {"trim_px", if_known(geometry.trim_px)},
      {"global_operators", types},
      {"global_nodes", names},
      {"native", model.native},
      {"cutting_obstacle", or_null(model.cutting_obstacle)},
      {"target", or_null(model.target)},
      {"reason", model.reason},
      {"tiles", model.tiles ? describe(*model.tiles) : Json()},
  });
}

}  // namespace flatout::report
