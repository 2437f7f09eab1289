#pragma once

#include <deque>

#include "pipeline/bands.h"
#include "pipeline/input_rows.h"

namespace flatout::pipeline {

// Image files as a model's channels: the first's, then each further one's.
class Feed : public PixelSource {
 public:
  struct Part {
    Part(std::unique_ptr<image::Reader> reader, const std::filesystem::path& path,
         const OpenImage& reopen, const Bands::Model& model, const Conventions& conventions,
         const std::stop_token& stop)
        : bands(reader->info(), path, model, conventions),
          rows(std::move(reader), path, reopen, bands.carries_alpha(), stop) {}

    Bands bands;
    InputRows rows;
  };

  std::deque<Part> parts;
  int64_t round = 0;  // Of the first.

  void await(int64_t row_end) override;
  void expect(int64_t row_end) override;
  void read(int64_t y, Range columns, Samples to) const override;
  void release_above(int64_t y) override;
  void rewind() override;
  std::optional<Coding> coding() const override;
  const std::byte* coded_row(int64_t y) const override { return parts.front().rows.row(y); }
  // Passes over the rows above `y`, without holding them.
  void skip_to(int64_t y);

  // Whether samples may be many times the full scale. Reads them if it must, and rewinds.
  bool may_have_highlights();

  double row_bytes() const;
  double working_bytes() const;
};

}  // namespace flatout::pipeline
