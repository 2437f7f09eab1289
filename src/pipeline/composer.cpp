#include "pipeline/composer.h"

#include "graph/axis.h"

namespace flatout::pipeline {
namespace {

// How far a cubic filter reaches, and so how many rows beyond the nearest are kept.
constexpr int64_t kCubicReach = 3;

// As Pillow enlarges, which is what luma models were trained beside.
graph::Resample bicubic(int64_t from, int64_t to) {
  const auto [in, out] = std::pair(static_cast<double>(from), static_cast<double>(to));
  return {graph::Resample::Filter::kCubic, 2 * in, in - out, 2 * out, -0.5, true};
}

}  // namespace

Composer::Composer(Feed& feed, const Bands::Made& made, OutputRows& output,
                   const std::filesystem::path& spill_folder)
    : feed_(feed),
      bands_(feed.parts.front().bands),
      input_(feed.parts.front().rows),
      made_(made),
      output_(output) {
  const int64_t bytes = spill_offset((bands_.rounds() - 1) * bands_.bands_a_round(made), 0, 0);
  if (bytes > 0)
    earlier_.emplace(bytes, bytes > kMostHeldBytes ? std::optional(spill_folder) : std::nullopt);
}

int64_t Composer::spill_offset(int64_t band, int64_t y, int64_t x) const {
  return ((band * made_.shape.size[kY] + y) * made_.shape.size[kX] + x) *
         static_cast<int64_t>(sizeof(float));
}

bool Composer::reads_input() const {
  return is_last_round() &&
         (bands_.carries_alpha() || bands_.is_luma() || input_.info().metadata.nodata);
}

int64_t Composer::input_position(Axis axis, int64_t at) const {
  return (2 * at + 1) * input_.info().size[axis] / (2 * made_.shape.size[axis]);
}

int64_t Composer::first_row_needed(int64_t result_row) const {
  return reads_input() ? input_position(kY, result_row) - kCubicReach : INT64_MAX;
}

void Composer::await(int64_t row_end) {
  if (reads_input()) feed_.await(input_position(kY, row_end - 1) + kCubicReach + 1);
  if (is_last_round()) output_.await(row_end);
}

void Composer::finished(Rect area) {
  if (earlier_) earlier_->check();
  if (is_last_round()) output_.finished(area);
}

std::optional<Coding> Composer::coding() const {
  const image::ImageInfo& info = output_.info();
  if (bands_.rounds() > 1 || reads_input() || info.holds_labels ||
      info.bands != made_.shape.channels)
    return std::nullopt;
  Coding coding{element_type(info.type), info.bands, info.size[kX]};
  for (int64_t band = 0; band < info.bands; ++band) {
    const int64_t channel = bands_.channel_for(made_, band);
    const Affine affine = bands_.out_of_model(made_, 0, channel);
    coding.links.emplace_back(channel, affine.gain, affine.offset);
  }
  return coding;
}

void Composer::write(int64_t y, Range columns, Samples from) {
  Buffer buffer;
  const std::vector<Values> own = round_bands(y, columns, from, buffer);
  const int64_t first = feed_.round * std::ssize(own);
  Buffer spilled(earlier_ ? columns.size() : 0);
  for (int64_t band = 0; band < std::ssize(own); ++band) {
    if (is_last_round()) {
      output_.write(y, columns, first + band, own[band], missing(y, columns, first + band));
      continue;
    }
    for (int64_t i = 0; i < columns.size(); ++i) spilled[i] = own[band][i];
    earlier_.value().write(spill_offset(first + band, y, columns.begin),
                           std::as_bytes(std::span(spilled)));
  }
  if (!is_last_round()) return;
  for (int64_t band = 0; band < first; ++band) {
    earlier_.value().read(spill_offset(band, y, columns.begin),
                          std::as_writable_bytes(std::span(spilled)));
    output_.write(y, columns, band, spilled.data(), missing(y, columns, band));
  }
  if (bands_.carries_alpha() && output_.info().has_alpha) {
    output_.write(y, columns, output_.info().bands - 1,
                  nearest(y, columns, input_.info().bands - 1).data(), {});
  }
}

std::vector<Values> Composer::round_bands(int64_t y, Range columns, Samples from,
                                          Buffer& buffer) const {
  const Affine as_label{1 / full_scale(output_.info().type)};
  const int64_t count = columns.size();
  if (bands_.takes_argmax() && from.channels.size() > 1) {
    buffer.resize(count);
    for (int64_t i = 0; i < count; ++i) {
      const auto best = std::ranges::max_element(
          from.channels, {}, [&](const float* channel) { return channel[i * from.stride]; });
      buffer[i] = std::isnan((*best)[i * from.stride])
                      ? NAN
                      : static_cast<float>(best - from.channels.begin());
    }
    return {{buffer.data(), 1, as_label}};
  }
  std::vector<Values> channels;
  for (int64_t band = 0; band < std::ssize(from.channels); ++band) {
    const int64_t c = bands_.channel_for(made_, band);
    channels.emplace_back(
        from.channels[c], from.stride,
        bands_.holds_labels(made_) ? as_label : bands_.out_of_model(made_, feed_.round, c));
  }
  if (bands_.averages(made_)) {
    buffer.resize(count);
    for (int64_t i = 0; i < count; ++i)
      buffer[i] =
          static_cast<float>((double{channels[0][i]} + channels[1][i] + channels[2][i]) / 3);
    return {buffer.data()};
  }
  if (bands_.bands_a_round(made_) == std::ssize(channels)) return channels;
  add_colour(y, columns, channels.front(), buffer);
  return {buffer.data(), buffer.data() + count, buffer.data() + 2 * count};
}

// Red, green and blue, enlarged, and each moved by as much as gives them that luma.
void Composer::add_colour(int64_t y, Range columns, const Values& luma, Buffer& buffer) const {
  const Size size = input_.info().size;
  const graph::Taps rows = bicubic(size[kY], made_.shape.size[kY]).taps(y, size[kY]);
  const graph::Resample across = bicubic(size[kX], made_.shape.size[kX]);
  const Range sources = across.needs(columns, size[kX]);
  Buffer row(sources.size());
  Buffer mixed(3 * sources.size());
  for (int64_t c = 0; c < 3; ++c) {
    for (int tap = 0; tap < rows.count; ++tap) {
      input_.read(rows.source[tap], sources, bands_.picked()[c], {rows.weight[tap]}, row.data(), 1);
      for (int64_t x = 0; x < sources.size(); ++x) mixed[3 * x + c] += row[x];
    }
  }
  buffer.resize(3 * columns.size());
  for (int64_t i = 0; i < columns.size(); ++i) {
    const graph::Taps taps = across.taps(columns.begin + i, size[kX]);
    std::array<float, 3> colour{};
    float lacking = luma[i];
    for (int64_t c = 0; c < 3; ++c) {
      for (int tap = 0; tap < taps.count; ++tap)
        colour[c] += taps.weight[tap] * mixed[3 * (taps.source[tap] - sources.begin) + c];
      lacking -= kLumaWeights[c] * colour[c];
    }
    for (int64_t c = 0; c < 3; ++c) buffer[c * columns.size() + i] = colour[c] + lacking;
  }
}

Composer::Buffer Composer::nearest(int64_t y, Range columns, int64_t band) const {
  const Range sources{input_position(kX, columns.begin), input_position(kX, columns.end - 1) + 1};
  Buffer row(sources.size());
  input_.read(input_position(kY, y), sources, band, {}, row.data(), 1);
  Buffer values(columns.size());
  for (int64_t i = 0; i < columns.size(); ++i)
    values[i] = row[input_position(kX, columns.begin + i) - sources.begin];
  return values;
}

// A band is missing where its own source is; or, if it has none, where all are.
std::vector<bool> Composer::missing(int64_t y, Range columns, int64_t band) const {
  if (!output_.info().metadata.nodata) return {};
  std::span<const int64_t> sources = bands_.picked();
  if (bands_.rounds() * bands_.bands_a_round(made_) == std::ssize(sources))
    sources = sources.subspan(band, 1);
  const int64_t row = input_position(kY, y);
  std::vector<bool> flags(columns.size());
  for (int64_t i = 0; i < columns.size(); ++i) {
    flags[i] = std::ranges::all_of(sources, [&](int64_t source) {
      return input_.is_hidden(row, input_position(kX, columns.begin + i), source);
    });
  }
  return flags;
}

}  // namespace flatout::pipeline
