// The C++ interface, with NumPy's arrays for ours. flatout/__init__.py gives it Python's manners.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

#include "flatout/flatout.h"

namespace nb = nanobind;

namespace {

using namespace flatout;
using Given = nb::ndarray<nb::ro, nb::device::cpu>;
using Made = nb::ndarray<nb::numpy>;
using Code = nb::dlpack::dtype_code;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

constexpr nb::dlpack::dtype dtype(Code code, uint8_t bits) {
  return {static_cast<uint8_t>(code), bits, 1};
}

// In the order of Type.
constexpr std::array kTypes{dtype(Code::Float, 32), dtype(Code::Float, 16), dtype(Code::Bfloat, 16),
                            dtype(Code::Float, 64), dtype(Code::Int, 8),    dtype(Code::UInt, 8),
                            dtype(Code::Int, 16),   dtype(Code::UInt, 16),  dtype(Code::Int, 32),
                            dtype(Code::UInt, 32),  dtype(Code::Int, 64),   dtype(Code::UInt, 64),
                            dtype(Code::Bool, 8)};

Array view_of(const Given& given) {
  const auto* type = std::ranges::find(kTypes, given.dtype());
  if (type == kTypes.end())
    throw Failure(Failure::Kind::kWrongUsage, "the array's type is none that a model can take");
  Array array{static_cast<Type>(type - kTypes.begin()),
              {given.shape_ptr(), given.shape_ptr() + given.ndim()},
              given.data()};
  for (size_t axis = 0; axis < given.ndim(); ++axis)
    array.strides.push_back(given.stride(axis) * static_cast<int64_t>(given.itemsize()));
  return array;
}

// The array must own its data. Needs the GIL.
Made handed_over(const Array& array) {
  using Owner = std::shared_ptr<void>;
  const nb::capsule owner(new Owner(array.owner),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const std::vector<size_t> shape(array.shape.begin(), array.shape.end());
  return {const_cast<void*>(array.data),          shape.size(), shape.data(), owner, nullptr,
          kTypes[static_cast<size_t>(array.type)]};
}

template <class Work>
auto unlocked(const Work& work) {
  const nb::gil_scoped_release release;
  return work();
}

struct Steering {
  explicit Steering(std::optional<decltype(Control::on_progress)> show)
      : control{std::move(show).value_or(nullptr), source.get_token()} {}

  std::stop_source source;
  Control control;
};

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    constexpr std::array kNames{"Error", "UsageError", "CancelledError"};
    const nb::object kind =
        nb::module_::import_("flatout").attr(kNames[static_cast<size_t>(failure.kind())]);
    PyErr_SetObject(kind.ptr(), nb::steal(PyUnicode_DecodeFSDefault(failure.what())).ptr());
  }
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param,misc-*,readability-*): nanobind's macro.
NB_MODULE(_native, module) {
  nb::register_exception_translator(translate);
  module.attr("version") = FLATOUT_VERSION;

  nb::class_<Steering>(module, "Steering")
      .def(nb::init<std::optional<decltype(Control::on_progress)>>(), nb::arg().none())
      .def("stop", [](Steering& steering) { steering.source.request_stop(); }, Unlocked());

  module.def(
      "call",
      [](std::string_view command, const std::vector<std::filesystem::path>& paths,
         const Options& options,
         const Steering& steering) { return call(command, paths, options, steering.control); },
      Unlocked());

  nb::class_<RowStream>(module, "RowStream")
      .def(
          "push", [](RowStream& stream, const Given& rows) { stream.push(view_of(rows)); },
          Unlocked())
      .def("pull", [](RowStream& stream) {
        const std::optional<Array> rows = unlocked([&] { return stream.pull(); });
        return rows ? std::optional(handed_over(*rows)) : std::nullopt;
      });

  nb::class_<Model>(module, "Model")
      .def(nb::init<const std::filesystem::path&, const Options&>(), Unlocked())
      .def("input_names", &Model::input_names)
      .def("output_names", &Model::output_names)
      .def("report", &Model::report)
      .def("run",
           [](Model& model, const std::vector<Given>& given) {
             std::vector<Array> inputs(given.size());
             std::ranges::transform(given, inputs.begin(), view_of);
             const std::vector<Array> outputs = unlocked([&] { return model.run(inputs, true); });
             std::vector<Made> made(outputs.size());
             std::ranges::transform(outputs, made.begin(), handed_over);
             return made;
           })
      .def("run_image",
           [](Model& model, const Given& image, const Steering& steering) {
             return handed_over(
                 unlocked([&] { return model.run_image(view_of(image), steering.control); }));
           })
      .def(
          "run_file",
          [](Model& model, const std::filesystem::path& input, const std::filesystem::path& output,
             const Steering& steering) { model.run_file(input, output, steering.control); },
          Unlocked())
      .def("stream", [](Model& model, const Given& sample, const std::vector<int64_t>& shape,
                        const Steering& steering) {
        return model.stream(view_of(sample).type, shape, steering.control);
      });
}
