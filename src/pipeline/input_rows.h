#pragma once

#include "core/pixels.h"
#include "pipeline/bands.h"
#include "pipeline/codec_thread.h"
#include "pipeline/strips.h"

namespace flatout::pipeline {

// Decodes a file a little ahead of the engine, from the first await() on.
class InputRows : public PixelSource {
 public:
  // `reader` and `bands` must outlive this. `path` is for messages.
  InputRows(image::Reader& reader, const Bands& bands, std::filesystem::path path,
            const std::stop_token& stop);

  void await(int64_t row_end) override;
  void read(int64_t y, Range columns, Samples to) const override;

  // The rows above `y` won't be read again.
  void release_above(int64_t y);
  const image::ImageInfo& info() const { return reader_.info(); }
  float alpha(int64_t y, int64_t x) const;
  // Beside the rows that the engine needs.
  double working_bytes() const { return reader_.working_bytes() + strips_.spare_bytes(); }

 private:
  void decode();
  bool has_room() const {
    return wanted_end_ > 0 && strips_.held().end < wanted_end_ + strips_.slack_rows();
  }
  void refuse_non_finite(Range rows) const;

  image::Reader& reader_;
  const Bands& bands_;
  std::filesystem::path path_;
  Strips strips_;
  int64_t wanted_end_ = 0;
  int64_t decoded_end_ = 0;
  CodecThread thread_;
};

}  // namespace flatout::pipeline
