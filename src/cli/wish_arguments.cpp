#include "cli/wish_arguments.h"

#include <fmt/ranges.h>

#include <charconv>
#include <cmath>

#include "image/codec.h"

namespace flatout::cli {
namespace {

using Numbers = std::vector<double>;
using pipeline::Conventions;

std::optional<Numbers> numbers_in(std::string text) {
  if (const size_t dots = text.find(".."); dots != std::string::npos) text.replace(dots, 2, 1, ',');
  Numbers numbers;
  for (const std::string& part : split(text, ',')) {
    const char* const end = part.data() + part.size();
    const auto [stop, failure] = std::from_chars(part.data(), end, numbers.emplace_back());
    if (stop != end || failure != std::errc() || !(std::abs(numbers.back()) < 1e30))
      return std::nullopt;
  }
  return numbers;
}

Numbers parse_numbers(const std::string& text) {
  if (const auto numbers = numbers_in(text)) return *numbers;
  throw UsageError("'{}' is not a number, or a list such as 0.5,0.4,0.3", text);
}

Numbers parse_deviations(const std::string& text) {
  Numbers numbers = parse_numbers(text);
  if (std::ranges::min(numbers) <= 0) throw UsageError("each must be above zero");
  return numbers;
}

pipeline::ValueRange parse_range(const std::string& text) {
  Numbers ends = numbers_in(text).value_or(Numbers{});
  if (ends.size() == 1) ends.insert(ends.begin(), 0);
  if (ends.size() != 2 || ends[0] >= ends[1])
    throw UsageError("'{}' is not a range such as 255 or -1,1", text);
  return {ends[0], ends[1]};
}

std::array<double, 2> parse_percentiles(const std::string& text) {
  const Numbers ends = numbers_in(text).value_or(Numbers{});
  if (ends.size() != 2 || ends[0] < 0 || ends[0] >= ends[1] || ends[1] > 100)
    throw UsageError("'{}' is not two rising percentages, such as 1,99.8", text);
  return {ends[0], ends[1]};
}

int64_t parse_position(std::string_view text) {
  return text == "0" ? 0 : parse_count(text, image::kMaxSide);
}

std::vector<int64_t> parse_bands(const std::string& text) {
  std::vector<int64_t> bands;
  for (const std::string& part : split(text, ','))
    bands.push_back(parse_count(part, image::kMaxBands) - 1);
  return bands;
}

Rect parse_region(const std::string& text) {
  std::vector<std::string> parts = split(text, ',');
  if (const std::vector<std::string> geometry = split(text, '+'); geometry.size() == 3) {
    const Size size = parse_size(geometry[0]);
    parts = {geometry[1], geometry[2], std::to_string(size[kX]), std::to_string(size[kY])};
  }
  if (parts.size() != 4 || parts[2] == "0" || parts[3] == "0")
    throw UsageError("'{}' is not X,Y,WIDTH,HEIGHT or WIDTHxHEIGHT+X+Y", text);
  return {Range{0, parse_position(parts[3])}.shifted(parse_position(parts[1])),
          Range{0, parse_position(parts[2])}.shifted(parse_position(parts[0]))};
}

template <class Choice>
auto one_of(std::vector<std::pair<std::string, Choice>> choices) {
  return [choices = std::move(choices)](const std::string& text) {
    std::vector<std::string> names;
    for (const auto& [name, choice] : choices) {
      if (name == lower_case(text)) return choice;
      names.push_back(name);
    }
    throw UsageError("'{}' is none of {}", text, fmt::join(names, ", "));
  };
}

std::vector<Argument> convention_arguments(Conventions& to) {
  using enum image::SampleType;
  return {
      value("--range", "LO,HI",
            "The model's values for black and white, such as 255 or -1,1 (default: 0,1)", to.range,
            parse_range),
      value("--mean", "LIST", "Subtracted from each channel, in the range's units", to.mean,
            parse_numbers),
      value("--std", "LIST", "What each channel is then divided by", to.deviation,
            parse_deviations),
      value("--output-range", "LO,HI",
            "The output's black and white (default: as the input's, if it has as many channels)",
            to.output_range, parse_range),
      value("--percentiles", "LO,HI",
            "Take each band's values at these percentiles for black and white", to.percentiles,
            parse_percentiles),
      flag("--bgr", "The model has blue first", to.is_bgr),
      value("--channels", "HOW", "each: run the bands one by one; luma: run the brightness alone",
            to.channels,
            one_of<Conventions::Channels>(
                {{"each", Conventions::Channels::kEach}, {"luma", Conventions::Channels::kLuma}})),
      value("--bands", "LIST", "The bands that the model gets, counted from 1", to.bands,
            parse_bands),
      flag("--argmax", "Write the number of each pixel's greatest channel", to.takes_argmax),
      value("--depth", "BITS", "8, 16, or 32 for float (default: the input's)", to.depth,
            one_of<image::SampleType>(
                {{"8", kUint8}, {"16", kUint16}, {"32", kFloat32}, {"float", kFloat32}}))};
}

std::vector<Argument> file_arguments(pipeline::Wishes& to) {
  return {
      value("--quality", "N", "1 to 100, for lossy formats (default: 95; WebP loses nothing)",
            to.encoding.quality, count_up_to(100)),
      value("--compression", "NAME", "Of a TIFF: none, deflate, lzw, zstd or jpeg",
            to.encoding.compression,
            one_of<std::string>({{"none", "none"},
                                 {"deflate", "deflate"},
                                 {"lzw", "lzw"},
                                 {"zstd", "zstd"},
                                 {"jpeg", "jpeg"}})),
      flag("--tiled", "Write a TIFF in tiles", to.encoding.is_tiled),
      flag("--pyramid", "Write a TIFF in tiles, with ever smaller copies", to.encoding.is_pyramid),
      value("--level", "N", "Of a slide or a pyramid (default: 0, the largest)", to.selection.level,
            parse_position),
      value("--region", "X,Y,W,H", "Take this part of that level for the image",
            to.selection.region, parse_region),
      value("--format", "SUFFIX", "Of a folder's outputs, such as png (default: each input's)",
            to.extension,
            [](const std::string& text) { return text.starts_with('.') ? text : '.' + text; }),
      value("--suffix", "TEXT", "Added to the names of a folder's outputs", to.suffix,
            [](const std::string& text) {
              if (contains(text, "/")) throw UsageError("it is part of a name, and can hold no /");
              return text;
            }),
      flag("--skip-existing", "Leave out the inputs whose outputs are there", to.skips_existing)};
}

}  // namespace

Argument input_argument(graph::Wiring& wiring, std::vector<std::filesystem::path>& images) {
  return {"--input", "NAME=VALUE", "Numbers, or a further image, for another input of the model",
          [&](const std::string& text) {
            const size_t equals = text.find('=');
            if (equals == std::string::npos) throw UsageError("'{}' is not NAME=VALUE", text);
            const std::string name = text.substr(0, equals);
            if (wiring.values.contains(name) || std::ranges::count(wiring.images, name) > 0)
              throw UsageError("'{}' is given twice", name);
            if (const auto numbers = numbers_in(text.substr(equals + 1))) {
              wiring.values[name].assign(numbers->begin(), numbers->end());
            } else {
              wiring.images.push_back(name);
              images.emplace_back(text.substr(equals + 1));
            }
          },
          Argument::Kind::kMany};
}

Argument output_argument(graph::Wiring& wiring) {
  return value("--output", "NAME", "Which of the model's outputs is the image", wiring.output);
}

std::vector<Argument> wish_arguments(pipeline::Wishes& wishes) {
  std::vector<Argument> all{
      input_argument(wishes.wiring, wishes.further_images), output_argument(wishes.wiring),
      flag("--verify", "Compare some regions with ONNX Runtime, and print the error",
           wishes.verifies),
      flag("--approximate", "Blend overlapping tiles, if there is no exact way",
           wishes.may_approximate),
      value("--halo", "N", "How far the model sees, if its graph doesn't tell; it is checked",
            wishes.halo_px, parse_position)};
  for (const auto& group : {convention_arguments(wishes.conventions), file_arguments(wishes)})
    all.insert(all.end(), group.begin(), group.end());
  return all;
}

}  // namespace flatout::cli
