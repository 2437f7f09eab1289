#include "image/vips/library.h"

#include "core/units.h"

namespace flatout::image::vips {

std::string take_error() {
  const std::string_view all = vips_error_buffer();
  std::string first(all.substr(0, all.find('\n')));
  vips_error_clear();
  return first;
}

namespace {

Codec start() {
  if (VIPS_INIT("flatout") != 0) throw Error("{}", take_error());
  // The cores belong to the network, and each worker would hold rows of its own.
  vips_concurrency_set(1);
  vips_cache_set_max(0);
  // Whatever matters also fails the call that met it.
  g_log_set_handler(
      "VIPS", G_LOG_LEVEL_WARNING, [](const gchar*, GLogLevelFlags, const gchar*, gpointer) {},
      nullptr);
  // A save holds two buffers of rows, and the cache that keeps its requests in order.
  static constexpr int64_t kRowsHeld = 1024;
  return {open,
          [](const ImageInfo& info) {
            return static_cast<double>(std::min(kRowsHeld, 3 * info.size[kY]) * info.row_bytes() +
                                       4 * kMegabyte);
          },
          write};
}

}  // namespace
}  // namespace flatout::image::vips

const flatout::image::Codec* flatout_codec() {
  static const flatout::image::Codec codec = flatout::image::vips::start();
  return &codec;
}
