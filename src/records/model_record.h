#pragma once

#include <optional>
#include <string>
#include <vector>

#include "records/tile_record.h"

namespace flatout::records {

// What `inspect` found.
struct ModelRecord {
  struct Port {
    std::string name;
    std::string type;
    std::vector<std::string> dims;  // A number, a name, or "?".
  };
  struct Operator {
    std::string type;
    std::string name;
  };
  struct Geometry {
    PerAxis<double> scale{};
    int64_t halo_px = 0;
    int64_t alignment_px = 1;
    int64_t trim_px = 0;
    double flops_per_pixel = 0;
  };

  std::string model;
  int64_t opset = 0;
  int64_t parameters = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::optional<Geometry> geometry;  // Missing if the graph can't be followed.
  std::vector<Operator> global_operators;
  std::optional<std::string> target;  // Missing if `run` doesn't take the model.
  std::optional<TileTable> tiles;
  std::string cutting_obstacle;  // Why the image that was asked about has no exact tiles, if so.
  bool native = false;
  std::string reason;  // For the target, or for there being none.
};

}  // namespace flatout::records
