// Overlapping tiles of one size, for a network whose reach its graph doesn't tell.

#include <bit>
#include <random>

#include "engines/tensor_pixels.h"
#include "engines/tiles/image_session.h"
#include "engines/tiles/runner.h"
#include "engines/tiles/seams.h"

namespace flatout::engines::tiles {
namespace {

constexpr int64_t kUsualSide = 512;
constexpr int64_t kLeastSide = 32;
constexpr int64_t kLargestAlignment = 128;

// Tiles along one axis, in input pixels. The last is moved back to end with the image, or just past
// it.
struct Cuts {
  int64_t tile = 0;
  int64_t stride = 0;
  int64_t last_start = 0;

  int64_t count() const { return 1 + ceil_div(last_start, stride); }
  int64_t start(int64_t index) const { return std::min(index * stride, last_start); }
  // The middle of its overlap with the tile before.
  int64_t seam(int64_t index) const { return index * stride + (tile - stride) / 2; }
};

// Noise on a slope, so that a tile's mean follows its place.
Tensor trial_picture(const Shape& shape, ElementType type) {
  const Tensor picture = Tensor::zeros(ElementType::kFloat32, graph::dims_in("YXC", shape));
  std::mt19937 random;  // NOLINT(*-msc51-cpp): any fixed picture will do.
  std::uniform_real_distribution<float> noise(0, 0.5F);
  for (int64_t i = 0; i < picture.count(); ++i) {
    picture.floats()[i] =
        (noise(random) + 0.5F * static_cast<float>(i) / static_cast<float>(picture.count())) *
        (is_real(type) ? 1.0F : 127.0F);
  }
  return picture;
}

class WindowRunner : public ImageRunner {
 public:
  WindowRunner(const ImageJob& job, const Engine& engine)
      : halo_px_(job.extras.halo_px), blends_(job.extras.may_approximate) {
    find_tile(job, engine);
    const int64_t alignment = blends_ ? scaled_.over : find_alignment(job.network);
    const Shape result = scaled_.result(job.image);
    Size kept{};
    for (const Axis axis : kAxes) {
      cut(axis, job.image[axis], alignment);
      kept[axis] = scaled_(cuts_[axis].stride);
    }
    Budget budget = job.budget(result);
    budget.bytes -= ImageSession::overhead_bytes(job.network, job.target);
    budget.require(
        budget.file_rows_bytes(tile_[kY], scaled_(tile_[kY])) +
            static_cast<double>(2 * fade_[kY] * result.size[kX] * result.channels) * sizeof(float),
        "tiling");
    plan_ = {result, kept,
             static_cast<double>(cuts_[kY].count() * cuts_[kX].count()) * Shape{1, tile_}.pixels() /
                 Shape{1, job.image}.pixels(),
             blends_ ? "blended" : "tiled", session_.value().output_type()};
    seams_.emplace(result, Size{2 * fade_[kY], 2 * fade_[kX]}, plan_.type);
  }

  const ImagePlan& plan() const override { return plan_; }
  std::optional<records::Placement> placement() const override {
    return session_.value().placement();
  }

  int64_t first_row_needed(int64_t result_row) const override {
    return cuts_[kY].start(result_row / scaled_(cuts_[kY].stride) - 1);
  }

  void run_area(Rect /*whole*/, PixelSink& sink) override {
    for (int64_t row = 0; row < cuts_[kY].count(); ++row) {
      for (int64_t column = 0; column < cuts_[kX].count(); ++column) {
        const Size start{cuts_[kY].start(row), cuts_[kX].start(column)};
        const Rect area{own(kY, row), own(kX, column)};
        const Tensor output = session_.value().run(
            {Range{0, tile_[kY]}.shifted(start[kY]), Range{0, tile_[kX]}.shifted(start[kX])});
        seams_.value().add(part_of(output, start, area), area, sink);
      }
    }
    if (!blends_ && !seams_->disagreement().is_rounding())
      throw halo_too_small("this image", seams_->disagreement());
  }

  void describe(records::RunRecord& record) const override {
    const double error = seams_.value().disagreement().error();
    record.seam_error = error;
    if (!blends_) return;
    record.exact = false;
    record.notes.push_back(
        holds_labels(plan_.type)
            ? fmt::format(
                  "tiles of {} were joined, and {:.3g}% of the labels at their seams differ",
                  format_size(tile_), 100 * error)
            : fmt::format("tiles of {} were blended, and at their seams they differ by up to "
                          "{:.3g}% of the range",
                          format_size(tile_), 100 * error));
  }

 private:
  // The declared size, or else the first from the wanted one upwards that it accepts; half as large
  // if that doesn't fit.
  void find_tile(const ImageJob& job, const Engine& engine) {
    const graph::Network& network = job.network;
    const Size declared = network.geometry() ? Size{} : network.declared_size();
    const int64_t halo = halo_px_.value_or(0);
    Size wanted = job.tile.value_or(Size{kUsualSide, kUsualSide});
    Budget budget = job.budget({network.input_channels(), job.image});
    const double rows_bytes =
        budget.file_rows_bytes(std::max(declared[kY], wanted[kY] + 2 * halo), 4 * wanted[kY]);
    budget.bytes -= ImageSession::overhead_bytes(network, job.target);
    budget.require(kMegabyte, "tiling");
    session_.emplace(job, engine, budget.bytes - std::min(rows_bytes, budget.bytes / 2),
                     budget.limit_bytes);
    while (true) {
      try {
        return try_sizes(network,
                         sizes_to_try(declared, {std::min(wanted[kY], job.image[kY]) + 2 * halo,
                                                 std::min(wanted[kX], job.image[kX]) + 2 * halo}));
      } catch (const OutOfMemory&) {
        if (declared != Size{} || job.tile || wanted[kY] <= kLeastSide) {
          throw Error("one tile needs more memory than the limit of {} (--memory)",
                      format_bytes(budget.limit_bytes));
        }
        wanted = {wanted[kY] / 2, wanted[kX] / 2};
      }
    }
  }

  void try_sizes(const graph::Network& network, const std::set<Size>& sizes) {
    for (const Size size : sizes) {
      try {
        tile_ = size;
        const Tensor picture =
            trial_picture({network.input_channels(), size}, network.input_type());
        TensorPixels source(picture, "YXC");
        scaled_ =
            scale_of(session_.value().run(source, {{}}, size).dims, size, network.input_layout());
        return;
      } catch (const OutOfMemory&) {
        throw;
      } catch (const Cancelled&) {
        throw;
      } catch (const Error&) {
        if (size == *sizes.rbegin()) throw;
      }
    }
  }

  // The least shift of a tile that leaves all inside its halo as it was.
  int64_t find_alignment(const graph::Network& network) {
    const int64_t halo = halo_px_.value();
    const Tensor picture = trial_picture(
        {network.input_channels(), {tile_[kY] + kLargestAlignment, tile_[kX] + kLargestAlignment}},
        network.input_type());
    TensorPixels source(picture, "YXC");
    const Tensor still = session_.value().run(source, {{}}, tile_).clone();
    std::optional<Disagreement> least;
    for (int64_t shift = scaled_.over;
         shift <= kLargestAlignment && shift + 2 * halo < std::min(tile_[kY], tile_[kX]);
         shift *= 2) {
      const Rect both{Range{scaled_(shift + halo), scaled_(tile_[kY]) - scaled_(halo)},
                      Range{scaled_(shift + halo), scaled_(tile_[kX]) - scaled_(halo)}};
      const Tensor first = part_of(still, {}, both);
      const Tensor second =
          part_of(session_->run(source, {{shift, shift}}, tile_), {shift, shift}, both);
      Disagreement found(session_->output_type());
      for (int64_t i = 0; i < first.count(); ++i)
        found.compare(first.floats()[i], second.floats()[i]);
      if (found.is_rounding()) return shift;
      if (!least || found.error() < least->error()) least = found;
    }
    if (!least) throw halo_too_large();
    throw halo_too_small("a sample", *least);
  }

  void cut(Axis axis, int64_t image, int64_t alignment) {
    const int64_t tile = tile_[axis];
    cuts_[axis] = {tile, tile, round_up(std::max<int64_t>(0, image - tile), alignment)};
    if (image <= tile) return;
    // Exact tiles are compared over one more pixel each side of the seam.
    const int64_t most = tile - 2 * (halo_px_.value_or(tile / 8) + (blends_ ? 0 : scaled_.over));
    if (most < alignment) throw halo_too_large();
    // The network's own alignment is unknown when blending, and likely a power of two.
    const auto likely =
        static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most / alignment / 4 + 1)));
    const int64_t stride = cuts_[axis].stride =
        round_down(most, blends_ ? alignment * std::min<int64_t>(likely, 32) : alignment);
    const int64_t room = scaled_.result({image, image}).size[kY] -
                         scaled_(cuts_[axis].seam(cuts_[axis].count() - 1));
    const int64_t wanted = blends_ ? (tile - stride) * scaled_.times / scaled_.over / 4 : 1;
    fade_[axis] = std::max<int64_t>(0, std::min({wanted, scaled_(stride) / 2, room - 1}));
  }

  // The part of the result that a tile has a say in.
  Range own(Axis axis, int64_t index) const {
    const Cuts& cuts = cuts_[axis];
    return {index == 0 ? 0 : scaled_(cuts.seam(index)) - fade_[axis],
            index + 1 == cuts.count() ? plan_.result.size[axis]
                                      : scaled_(cuts.seam(index + 1)) + fade_[axis]};
  }

  // `area` of the result, channels last, from the output of the tile at `start`.
  Tensor part_of(const Tensor& output, Size start, Rect area) const {
    const Tensor part =
        Tensor::zeros(ElementType::kFloat32, {area[kY].size(), area[kX].size(), scaled_.channels});
    TensorPixels whole(output, scaled_.layout);
    TensorPixels(part, "YXC")
        .fill_from(whole,
                   {area[kY].begin - scaled_(start[kY]), area[kX].begin - scaled_(start[kX])});
    return part;
  }

  Error halo_too_large() const {
    return Error("a halo of {} leaves nothing of its tile, {}", halo_px_.value_or(0),
                 format_size(tile_));
  }
  Error halo_too_small(std::string_view where, const Disagreement& found) const {
    return Error(
        "it sees further than --halo {}: on {}, overlapping tiles differ by {:.3g}%; give a larger "
        "one, or --approximate",
        halo_px_.value(), where, 100 * found.error());
  }

  std::optional<int64_t> halo_px_;
  bool blends_;
  std::optional<ImageSession> session_;
  Size tile_{};
  Scaled scaled_;
  PerAxis<Cuts> cuts_;
  Size fade_{};  // Each side of a seam, in pixels of the result.
  std::optional<Seams> seams_;
  ImagePlan plan_;
};

}  // namespace

std::unique_ptr<ImageRunner> make_window_runner(const ImageJob& job, const Engine& engine) {
  return std::make_unique<WindowRunner>(job, engine);
}

}  // namespace flatout::engines::tiles
