#include "pipeline/feed.h"

#include "pipeline/samples.h"

namespace flatout::pipeline {
namespace {

void read_luma(const Feed::Part& part, int64_t y, Range columns, Affine affine, float* to,
               int64_t stride) {
  std::vector<float> colours(3 * columns.size());
  for (int64_t c = 0; c < 3; ++c) {
    part.rows.read(y, columns, part.bands.picked()[c],
                   {kLumaWeights[c] * affine.gain, affine.offset / 3}, &colours[c], 3);
  }
  for (int64_t i = 0; i < columns.size(); ++i)
    to[i * stride] = colours[3 * i] + colours[3 * i + 1] + colours[3 * i + 2];
}

bool may_have_highlights_in(Feed::Part& part) {
  constexpr float kBrightest = 16;
  auto& [bands, rows] = part;
  const auto [height, width] = rows.info().size;
  std::vector<std::pair<int64_t, Affine>> suspects;
  for (int64_t i = 0; i < bands.rounds() * bands.channels(); ++i) {
    const auto [round, channel] = std::div(i, bands.channels());
    const Affine stretch = bands.stretch(round, channel);
    if (rows.info().type == image::SampleType::kFloat32 || stretch.gain > kBrightest)
      suspects.emplace_back(bands.band_for(round, channel), stretch);
  }
  if (suspects.empty() || !rows.info().can_be_reread) return !suspects.empty();
  std::vector<float> values(width);
  bool is_found = false;
  for (int64_t y = 0; y < height && !is_found; ++y) {
    rows.await(y + 1);
    for (const auto& [band, stretch] : suspects) {
      rows.read(y, {0, width}, band, stretch, values.data(), 1);
      is_found |=
          std::ranges::any_of(values, [](float value) { return std::abs(value) > kBrightest; });
    }
    rows.release_above(y);
  }
  rows.rewind();
  return is_found;
}

}  // namespace

bool Feed::may_have_highlights() { return std::ranges::any_of(parts, may_have_highlights_in); }

void Feed::read(int64_t y, Range columns, Samples to) const {
  auto channel = to.channels.begin();
  for (const Part& part : parts) {
    const Bands& bands = part.bands;
    const int64_t own_round = round % bands.rounds();
    for (int64_t c = 0; c < bands.channels(); ++c, ++channel) {
      const Affine affine = bands.into_model(own_round, c);
      bands.is_luma()
          ? read_luma(part, y, columns, affine, *channel, to.stride)
          : part.rows.read(y, columns, bands.band_for(own_round, c), affine, *channel, to.stride);
    }
  }
}

std::optional<Coding> Feed::coding() const {
  const auto& [bands, rows] = parts.front();
  if (parts.size() > 1 || bands.is_luma()) return std::nullopt;
  Coding coding{element_type(rows.info().type), rows.info().bands, rows.info().size[kX]};
  for (int64_t c = 0; c < bands.channels(); ++c) {
    const Affine affine = bands.into_model(round, c);
    coding.links.emplace_back(bands.band_for(round, c), affine.gain, affine.offset);
  }
  return coding;
}

void Feed::await(int64_t row_end) {
  for (Part& part : parts) part.rows.await(row_end);
}

void Feed::expect(int64_t row_end) {
  for (Part& part : parts) part.rows.expect(row_end);
}

void Feed::release_above(int64_t y) {
  for (Part& part : parts) part.rows.release_above(y);
}

void Feed::rewind() {
  for (Part& part : parts) part.rows.rewind();
}

void Feed::skip_to(int64_t y) {
  for (const Range rows : cut({0, y}, 16)) {
    await(rows.end);
    release_above(rows.end);
  }
}

double Feed::row_bytes() const {
  double bytes = 0;
  for (const Part& part : parts) bytes += static_cast<double>(part.rows.row_bytes());
  return bytes;
}

double Feed::working_bytes() const {
  double bytes = 0;
  for (const Part& part : parts) bytes += part.rows.working_bytes();
  return bytes;
}

}  // namespace flatout::pipeline
