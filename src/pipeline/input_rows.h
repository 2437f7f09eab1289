#pragma once

#include "core/pixels.h"
#include "pipeline/codec_thread.h"
#include "pipeline/conventions.h"
#include "pipeline/filler.h"
#include "pipeline/strips.h"

namespace flatout::pipeline {

// Decodes a file a little ahead of the engine, from the first await() on. Its members are those of
// a PixelSource, but give one band at a time.
class InputRows {
 public:
  // `path` is for messages, and `reopen` gives another such reader.
  InputRows(std::unique_ptr<image::Reader> reader, std::filesystem::path path, OpenImage reopen,
            bool carries_alpha, std::stop_token stop);

  const image::ImageInfo& info() const { return info_; }
  // In memory, and beside the rows that the engine needs.
  int64_t row_bytes() const {
    return info_.row_bytes() + (marks_hidden() ? round_up(info_.size[kX] * info_.bands, 4) : 0);
  }
  double working_bytes() const { return working_bytes_; }

  void await(int64_t row_end);
  void expect(int64_t row_end);
  void release_above(int64_t y);
  void rewind();
  void read(int64_t y, Range columns, int64_t band, Affine affine, float* to, int64_t stride) const;
  // The nearest one inside the image.
  const std::byte* row(int64_t y) const {
    return strips_.row(std::clamp<int64_t>(y, 0, info_.size[kY] - 1));
  }
  // Whether a sample inside the image was missing, or wholly transparent.
  bool is_hidden(int64_t y, int64_t x, int64_t band) const {
    return marks_hidden() &&
           strips_.row(y)[info_.row_bytes() + x * info_.bands + band] != std::byte{};
  }

 private:
  bool marks_hidden() const { return carries_alpha_ || info_.metadata.nodata; }
  Strips make_strips() const;
  void start();
  void decode(CodecThread& thread);
  bool has_room() const {
    return wanted_end_ > 0 && strips_.held().end < wanted_end_ + strips_.slack_rows();
  }
  void refuse_non_finite(int64_t y) const;

  std::unique_ptr<image::Reader> reader_;
  image::ImageInfo info_;
  std::filesystem::path path_;
  OpenImage reopen_;
  bool carries_alpha_;
  std::stop_token stop_;
  Strips strips_;
  double working_bytes_;
  int64_t wanted_end_ = 0;
  int64_t decoded_end_ = 0;
  std::optional<CodecThread> thread_;
};

}  // namespace flatout::pipeline
