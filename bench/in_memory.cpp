// flatout_in_memory MODEL ROWS COLUMNS BANDS MODE [OPTION VALUE]...: the C++ interface, measured.
// MODE is "image", for the seconds of a warm image of bytes; "error", for the difference of a float
// image from ONNX Runtime's, or past a megapixel from native:cpu's; or "tensor", for what a call
// costs beyond the engine's own.

#include <flatout/flatout.h>

#include <iostream>
#include <random>

#include "core/clock.h"
#include "core/median.h"
#include "engines/engines.h"

namespace flatout {
namespace {

template <class Sample>
std::vector<Sample> noise(const Dims& shape, float most) {
  std::minstd_rand random;  // NOLINT(*-msc51-cpp): any fixed picture will do.
  std::vector<Sample> samples(static_cast<size_t>(count_of(shape)));
  for (Sample& sample : samples)
    sample = static_cast<Sample>(std::uniform_real_distribution<float>(0, most)(random));
  return samples;
}

double image_seconds(const char* file, const Dims& shape, const Options& options) {
  const auto pixels = noise<uint8_t>(shape, 255);
  Model model(file, options);
  const auto run = [&] { model.run_image({Type::kUint8, shape, pixels.data()}); };
  // Where an image takes seconds, loading is lost in it.
  const double first = seconds_taken(run);
  const bool is_cpu = model.report().contains("native:cpu");
  if (is_cpu && first > 1) return first;
  double least = first;
  for (int round = 0; round < (is_cpu ? 2 : 5); ++round)
    least = std::min(least, seconds_taken(run));
  return least;
}

double image_error(const char* file, const Dims& shape, const Options& options) {
  const auto pixels = noise<float>(shape, 1);
  const Array got = Model(file, options).run_image({Type::kFloat32, shape, pixels.data()});
  const char* reference = shape[0] * shape[1] < 1'000'000 ? "ort:cpu" : "native:cpu";
  const Array wanted =
      Model(file, {{"on", reference}}).run_image({Type::kFloat32, shape, pixels.data()});
  const std::span expected(static_cast<const float*>(wanted.data),
                           static_cast<size_t>(count_of(wanted.shape)));
  const auto [least, most] = std::ranges::minmax(expected);
  float error = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const float difference = std::abs(static_cast<const float*>(got.data)[i] - expected[i]);
    error = std::isnan(difference) ? INFINITY : std::max(error, difference);
  }
  return error / std::max({most - least, most, -least, 1e-30F});
}

double tensor_overhead(const char* file, const Dims& shape, const Options& options) {
  const Tensor input = Tensor::zeros(ElementType::kFloat32, {1, shape[2], shape[0], shape[1]});
  const engines::Setup setup{
      graph::read_model_file(file), engines::parse_target(options.at(0).second), {input.dims}};
  const engines::Sessions bare = engines::engine_of(setup.target).open(setup);
  bare.front()->set_inputs({input});
  Model model(file, options);
  const std::array inputs{Array{Type::kFloat32, input.dims, input.floats()}};
  std::vector<double> differences(20000);
  for (double& difference : differences)
    difference =
        seconds_taken([&] { model.run(inputs); }) - seconds_taken([&] { bare.front()->run(); });
  return median_of(differences);
}

}  // namespace
}  // namespace flatout

int main(int argc, char** argv) try {
  using namespace flatout;
  if (argc < 6) throw std::invalid_argument("too few arguments");
  Options options;
  for (int i = 6; i + 1 < argc; i += 2) options.emplace_back(argv[i], argv[i + 1]);
  const std::map<std::string, decltype(&image_seconds)> modes{
      {"image", image_seconds}, {"error", image_error}, {"tensor", tensor_overhead}};
  std::cout << modes.at(argv[5])(argv[1],
                                 {std::stoll(argv[2]), std::stoll(argv[3]), std::stoll(argv[4])},
                                 options)
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
