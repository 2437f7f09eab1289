#pragma once

#include "pipeline/codec_thread.h"
#include "pipeline/samples.h"
#include "pipeline/strips.h"

namespace flatout::pipeline {

// Collects pixels, and encodes each row as soon as it is whole. Its members are those of a
// PixelSink, but take one band at a time.
class OutputRows {
 public:
  // `writer` must outlive this.
  OutputRows(image::Writer& writer, image::ImageInfo info, const std::stop_token& stop);

  const image::ImageInfo& info() const { return info_; }
  void await(int64_t row_end);
  // `missing` is empty, or has a flag for each value.
  void write(int64_t y, Range columns, int64_t band, const Values& values,
             const std::vector<bool>& missing);
  std::byte* row(int64_t y) { return strips_.row(y); }
  void add_losses(const Losses& losses);
  void finished(Rect area);

  // Returns when the file holds everything. Throws Error.
  void close();
  const Losses& losses() const { return losses_; }

 private:
  const std::byte* next_row();

  image::ImageInfo info_;
  Strips strips_;
  int64_t whole_end_ = 0;
  int64_t encoded_end_ = 0;
  int64_t most_unfinished_rows_ = 0;
  bool is_closed_;
  std::mutex losses_mutex_;
  Losses losses_;
  CodecThread thread_;
};

}  // namespace flatout::pipeline
