#pragma once

#include <any>
#include <functional>
#include <map>
#include <stop_token>

#include "core/budget.h"
#include "core/pixels.h"
#include "engines/target.h"
#include "graph/network.h"
#include "records/device_record.h"
#include "records/run_record.h"

namespace flatout::engines {

// What an engine keeps from one image to the next of the same network, such as its loaded weights.
class Keepsakes {
 public:
  // Null at first.
  template <class Kept>
  std::shared_ptr<Kept>& at(const std::string& key) {
    return std::any_cast<std::shared_ptr<Kept>&>(
        kept_.try_emplace(key, std::shared_ptr<Kept>()).first->second);
  }
  void clear() { kept_.clear(); }

 private:
  std::map<std::string, std::any> kept_;
};

// One image to be run through one network.
struct ImageJob {
  const graph::Network& network;  // Needn't outlive the making of the runner.
  Size image;
  PixelSource& source;
  Target target;
  int threads = 1;
  std::optional<Size> tile;  // In input pixels, without the halo.
  // What is free at the moment of the call, if the result has this shape.
  std::function<Budget(const Shape& result)> budget;
  std::stop_token stop;

  // Tiles all of one size, halo included, as a plan has them. The native engine needs none.
  struct Grid {
    Size tile{};
    int64_t batch = 1;
  };
  std::optional<Grid> grid;

  struct Extras {
    // For an image that would have to run whole, and can't: the user's word on the network's reach,
    // and leave to blend tiles that disagree.
    std::optional<int64_t> halo_px;
    bool may_approximate = false;
    std::filesystem::path spill_folder = "/var/tmp";
    std::shared_ptr<Keepsakes> keepsakes = std::make_shared<Keepsakes>();
    // Called with the share of the work that is done, before any of the result is.
    std::function<void(double)> on_gathering;
    bool may_limit_process = true;
    bool may_have_highlights = false;  // Samples many times the full scale.
  };
  Extras extras;
};

// What an engine has settled on for a job.
struct ImagePlan {
  Shape result;
  Size rectangle{};  // The result is cut into these, in its own pixels.
  double work_factor = 1;
  std::string method;                        // "streamed", "tiled", "blended", "whole" or "shared"
  ElementType type = ElementType::kFloat32;  // In which the model gives the result's values.
  double gathering_share = 0;
  std::string forecast;  // A sentence, if the user should know the cost beforehand.
};

// The one interface between the pipeline and the engines.
class ImageRunner {
 public:
  virtual ~ImageRunner() = default;

  virtual const ImagePlan& plan() const = 0;
  // Where it has run so far, if that is one place.
  virtual std::optional<records::Placement> placement() const { return std::nullopt; }
  // The first row of the image that the result still depends on from `result_row` down.
  virtual int64_t first_row_needed(int64_t result_row) const = 0;
  // Makes `area` of the result: all of it, unless the image can be cut exactly.
  virtual void run_area(Rect area, PixelSink& sink) = 0;
  void run(PixelSink& sink) { run_area(plan().result.area(), sink); }
  // Adds what only the run has shown, such as each target's share.
  virtual void describe(records::RunRecord& /*record*/) const {}
};

// Wide integers are classes, which can be neither scaled nor blended.
inline bool holds_labels(ElementType type) {
  return type >= ElementType::kInt32 && type <= ElementType::kUint64;
}

// A job's tile in pixels of the result. The network must have a geometry.
inline std::optional<Size> result_tile(const ImageJob& job) {
  if (!job.tile) return std::nullopt;
  const auto& axes = job.network.geometry().value().axes;
  return Size{axes[kY].scaled((*job.tile)[kY]), axes[kX].scaled((*job.tile)[kX])};
}

}  // namespace flatout::engines
