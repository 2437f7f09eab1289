#include "pipeline/verification.h"

#include <set>

#include "engines/engines.h"
#include "engines/tiles/runner.h"
#include "engines/tiles/seams.h"

namespace flatout::pipeline {
namespace {

constexpr int64_t kSide = 96;

}  // namespace

Verification::Verification(const engines::ImagePlan& plan) : plan_(plan) {
  const Size size = plan.result.size;
  const Size piece = plan.rectangle;
  const auto last_seam = [&](Axis axis) { return round_down(size[axis] - 1, piece[axis]); };
  std::set<Size> corners;
  for (Size place :
       {Size{}, size, Size{size[kY] / 2, size[kX] / 2}, piece, Size{last_seam(kY), last_seam(kX)},
        Size{piece[kY], size[kX] / 3}, Size{size[kY] / 3, piece[kX]}}) {
    for (const Axis axis : kAxes)
      place[axis] = std::max<int64_t>(0, std::min(place[axis] - kSide / 2, size[axis] - kSide));
    corners.insert(place);
  }
  for (const Size corner : corners) {
    const Rect& region =
        regions_.emplace_back(Rect{Range{0, kSide}.shifted(corner[kY]).within({0, size[kY]}),
                                   Range{0, kSide}.shifted(corner[kX]).within({0, size[kX]})});
    values_.push_back(Tensor::zeros(ElementType::kFloat32,
                                    {plan.result.channels, region[kY].size(), region[kX].size()}));
  }
}

void Verification::write(int64_t y, Range columns, Samples from) {
  for (size_t i = 0; i < regions_.size(); ++i) {
    const auto [down, across] = regions_[i];
    const Range shared = down.contains(y) ? columns.within(across) : Range{};
    for (int64_t c = 0; !shared.empty() && c < std::ssize(from.channels); ++c) {
      float* row = values_[i].floats() + (c * down.size() + y - down.begin) * across.size();
      for (int64_t x = shared.begin; x < shared.end; ++x)
        row[x - across.begin] = from.channels[c][(x - columns.begin) * from.stride];
    }
  }
}

void Verification::compare(engines::ImageJob job, Feed& feed, records::RunRecord& record) {
  const bool can_be_cut =
      job.network.geometry() && !graph::Tiling(job.network, job.image).obstacle();
  job.target = engines::parse_target("ort:cpu");
  job.tile = can_be_cut ? std::optional(Size{kSide, kSide}) : std::nullopt;
  job.grid.reset();
  job.extras = {};
  Verification reference(plan_);
  try {
    const auto runner = engines::make_image_runner(job);
    if (!can_be_cut) runner->run(reference);
    for (const Rect region : can_be_cut ? regions_ : std::vector<Rect>{}) {
      // Of regions that overlap, only the same pixels are written again.
      feed.skip_to(runner->first_row_needed(region[kY].begin));
      runner->run_area(region, reference);
    }
  } catch (const engines::tiles::CannotRunWhole&) {
    record.notes.emplace_back(
        "it was not verified: ONNX Runtime would have to run this image whole, and cannot");
    return;
  }
  engines::tiles::Disagreement disagreement(plan_.type);
  // An output that is all but zero has no range to speak of.
  disagreement.see(1e-3F);
  for (size_t i = 0; i < values_.size(); ++i) {
    for (int64_t at = 0; at < values_[i].count(); ++at)
      disagreement.compare(reference.values_[i].floats()[at], values_[i].floats()[at]);
  }
  record.verified_error = disagreement.error();
  if (disagreement.is_rounding()) return;
  record.exact = false;
  record.notes.emplace_back(
      "it differs from ONNX Runtime by more than 1e-4; on a large image that may be ONNX Runtime's "
      "own drift in sums and resizing");
}

}  // namespace flatout::pipeline
