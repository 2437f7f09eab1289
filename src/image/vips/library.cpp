#include "image/vips/library.h"

#include <mutex>

#include "core/units.h"

namespace flatout::image::vips {

namespace {

std::mutex warning_mutex;
std::string damage_warning;

void keep_warning(const gchar* /*domain*/, GLogLevelFlags /*level*/, const gchar* text,
                  gpointer /*unused*/) {
  const std::string_view warning = text;
  const std::scoped_lock lock(warning_mutex);
  if (reports_damage(warning)) damage_warning = warning.substr(0, warning.find('\n'));
}

}  // namespace

std::string take_damage_warning() {
  const std::scoped_lock lock(warning_mutex);
  return std::exchange(damage_warning, {});
}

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
  g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, keep_warning, nullptr);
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
