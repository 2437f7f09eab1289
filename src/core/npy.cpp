#include "core/npy.h"

#include <algorithm>
#include <sstream>

namespace flatout {
namespace {

constexpr PerType<std::string_view> kTypes{"f4", "f2", "",   "f8", "i1", "u1", "i2",
                                           "u2", "i4", "u4", "i8", "u8", "b1"};
constexpr int64_t kMostBytes = int64_t{1} << 31;

// The header is a Python dict. This is what stands between `open` and `close` after `key`.
std::string field(const std::string& header, const char* key, char open, char close) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = header.find(open, colon);
  const size_t end = start == std::string::npos ? start : header.find(close, start + 1);
  if (end == std::string::npos) throw Error("its header is damaged");
  return header.substr(start + 1, end - start - 1);
}

Dims read_dims(std::string list) {
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(list);
  Dims dims;
  for (int64_t dim = 0; words >> dim;) dims.push_back(dim);
  if (std::ranges::any_of(dims, [](int64_t dim) { return dim < 0; })) {
    throw Error("its header is damaged");
  }
  return dims;
}

// Where element `index` of the row-major order lies in the column-major one.
int64_t column_major(int64_t index, const Dims& dims) {
  int64_t position = 0;
  for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) {
    position = position * dims[axis] + index % dims[axis];
  }
  return position;
}

}  // namespace

bool is_npy(const File& file) { return file.read_at(0, 6) == "\x93NUMPY"; }

Tensor read_npy(const File& file) {
  const std::string start = file.read_at(0, 4096);
  const size_t header_end = start.find('\n', start.find('}'));
  if (header_end == std::string::npos) throw Error("its header is damaged");
  const std::string header = start.substr(0, header_end);
  const std::string descr = field(header, "'descr'", '\'', '\'');
  const auto type = descr.size() > 1 ? type_with(kTypes, descr.substr(1)) : std::nullopt;
  if (!type) throw Error("holds '{}', not plain numbers", descr);

  const Dims dims = read_dims(field(header, "'shape'", '(', ')'));
  const int64_t size = size_of(*type);
  if (count_of(dims) * static_cast<double>(size) > kMostBytes) throw Error("is over 2 GB");
  Tensor tensor = Tensor::zeros(*type, dims);
  const std::string stored = file.read_at(static_cast<int64_t>(header_end) + 1, tensor.bytes());
  if (std::ssize(stored) < tensor.bytes()) throw Error("is truncated");

  const bool transposed = field(header, "'fortran_order'", ' ', ',') == "True";
  auto* to = reinterpret_cast<char*>(tensor.data.get());
  for (int64_t i = 0, count = tensor.count(); i < count; ++i, to += size) {
    std::copy_n(&stored[(transposed ? column_major(i, dims) : i) * size], size, to);
    if (descr[0] == '>') std::reverse(to, to + size);
  }
  return tensor;
}

}  // namespace flatout
