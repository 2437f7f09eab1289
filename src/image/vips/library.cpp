#include "image/vips/library.h"

namespace flatout::image::vips {

namespace {

thread_local std::string damage_warning;

void keep_warning(const gchar* /*domain*/, GLogLevelFlags /*level*/, const gchar* text,
                  gpointer /*unused*/) {
  const std::string_view warning = text;
  if (reports_damage(warning)) damage_warning = warning.substr(0, warning.find('\n'));
}

}  // namespace

std::string take_damage_warning() { return std::exchange(damage_warning, {}); }

std::string take_error() {
  const std::unique_ptr<char, decltype(&g_free)> copy(vips_error_buffer_copy(), g_free);
  const std::string_view all = copy.get();
  return std::string(all.substr(0, all.find('\n')));
}

namespace {

Codec start() {
  if (VIPS_INIT("flatout") != 0) throw Error("{}", take_error());
  // The cores belong to the network, and each worker would hold rows of its own.
  vips_concurrency_set(1);
  vips_cache_set_max(0);
  g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, keep_warning, nullptr);
  return {open, encoding_bytes, make_writer};
}

}  // namespace
}  // namespace flatout::image::vips

const flatout::image::Codec* flatout_codec() {
  static const flatout::image::Codec codec = flatout::image::vips::start();
  return &codec;
}
