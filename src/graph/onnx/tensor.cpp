#include "graph/onnx/tensor.h"

#include <charconv>
#include <cstring>
#include <map>

#include "core/file.h"
#include "core/tensor.h"

namespace flatout::graph {
namespace {

using onnx::TensorProto;

// From the raw bytes, which are `Stored`s, or else from the typed field.
template <class Result, class Stored>
std::vector<Result> read_values(const TensorProto& tensor, const auto& field, const Ints& dims) {
  const std::string& raw = tensor.raw_data();
  const int64_t count = element_count(dims);
  const bool fits = raw.empty() ? field.size() == count
                                : std::ssize(raw) == count * static_cast<int64_t>(sizeof(Stored));
  if (!fits) throw Error("the data of tensor '{}' does not fit its shape", tensor.name());
  if (raw.empty()) return {field.begin(), field.end()};
  std::vector<Result> values(count);
  for (int64_t i = 0; i < count; ++i) {
    Stored value{};
    std::memcpy(&value, &raw[i * sizeof(Stored)], sizeof(Stored));
    values[i] = static_cast<Result>(+value);
  }
  return values;
}

int64_t parse_bytes_field(const std::string& text, int64_t otherwise) {
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return otherwise;
}

}  // namespace

void load_external_data(TensorProto& tensor, const std::filesystem::path& folder) {
  if (tensor.data_location() != TensorProto::EXTERNAL) return;
  std::map<std::string, std::string> fields;
  for (const auto& field : tensor.external_data()) fields[field.key()] = field.value();
  const auto location = std::filesystem::path(fields["location"]).lexically_normal();
  if (location.empty() || location.is_absolute() || *location.begin() == "..") {
    throw Error("its weights are in '{}', outside the model's folder", location.string());
  }
  const File file = File::open_input(folder / location);
  const int64_t offset = std::clamp<int64_t>(parse_bytes_field(fields["offset"], 0), 0, INT64_MAX);
  const int64_t length = parse_bytes_field(fields["length"], file.size() - offset);
  if (length < 0 || length > file.size() - offset) {
    throw Error("its weights file '{}' is truncated", location.string());
  }
  if (length > kMaxElements * 4) throw Error("tensor '{}' is over 2 GB", tensor.name());
  tensor.set_raw_data(file.read_at(offset, length));
  tensor.clear_external_data();
  tensor.clear_data_location();
}

std::optional<Constant> decode_tensor(const TensorProto& tensor) {
  const Ints dims(tensor.dims().begin(), tensor.dims().end());
  const auto& narrow = tensor.int32_data();
  switch (tensor.data_type()) {
    case TensorProto::FLOAT:
      return Constant(dims, read_values<float, float>(tensor, tensor.float_data(), dims));
    case TensorProto::DOUBLE:
      return Constant(dims, read_values<float, double>(tensor, tensor.double_data(), dims));
    case TensorProto::FLOAT16: {
      const auto bits = read_values<uint16_t, uint16_t>(tensor, narrow, dims);
      std::vector<float> values(bits.size());
      std::ranges::transform(bits, values.begin(), from_half);
      return Constant(dims, std::move(values));
    }
    case TensorProto::INT64:
      return Constant(dims, read_values<int64_t, int64_t>(tensor, tensor.int64_data(), dims));
    case TensorProto::INT32:
      return Constant(dims, read_values<int64_t, int32_t>(tensor, narrow, dims));
    case TensorProto::INT16:
      return Constant::of_type<int16_t>(dims, read_values<int64_t, int16_t>(tensor, narrow, dims));
    case TensorProto::UINT16:
      return Constant::of_type<uint16_t>(dims,
                                         read_values<int64_t, uint16_t>(tensor, narrow, dims));
    case TensorProto::INT8:
      return Constant::of_type<int8_t>(dims, read_values<int64_t, int8_t>(tensor, narrow, dims));
    case TensorProto::UINT8:
    case TensorProto::BOOL:
      return Constant::of_type<uint8_t>(dims, read_values<int64_t, uint8_t>(tensor, narrow, dims));
    default:
      return std::nullopt;
  }
}

void encode_tensor(const Constant& constant, TensorProto& tensor) {
  const std::string name = tensor.name();
  tensor.Clear();
  tensor.set_name(name);
  tensor.mutable_dims()->Add(constant.dims().begin(), constant.dims().end());
  const auto set_raw = [&](const auto& values) {
    const auto* bytes = reinterpret_cast<const char*>(values.data());
    tensor.mutable_raw_data()->assign(bytes, bytes + values.size() * sizeof(values[0]));
  };
  tensor.set_data_type(constant.is_integer() ? TensorProto::INT64 : TensorProto::FLOAT);
  if (constant.is_integer()) {
    set_raw(constant.integers());
  } else {
    set_raw(*constant.reals());
  }
}

}  // namespace flatout::graph
