#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

// flatout's C++ interface. docs/api.md has examples.
namespace flatout {
inline namespace v1 {

// All functions throw this, or std::bad_alloc. Its message is for the user: it names the file or
// option, and the cause.
class Failure : public std::runtime_error {
 public:
  enum class Kind : uint8_t { kFailed, kWrongUsage, kCancelled };

  Failure(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// The command line's options, without their dashes: {{"on", "ort:cpu"}, {"memory", "2G"}}. One may
// be repeated where the command line allows that, and a flag has the value "true" or "false".
using Options = std::vector<std::pair<std::string, std::string>>;

struct Control {
  // Called often, by one thread at a time. `doing` may be empty, and `done` runs from 0 to 1.
  std::function<void(std::string_view doing, double done)> on_progress;
  std::stop_token stop;
};

// Runs a command, such as "bench", and returns the JSON document that --json would print.
std::string call(std::string_view command, const std::vector<std::filesystem::path>& paths,
                 const Options& options = {}, const Control& control = {});

inline std::string bench(const std::filesystem::path& model, const Options& options = {},
                         const Control& control = {}) {
  return call("bench", {model}, options, control);
}
inline std::string tune(const std::filesystem::path& model, const Options& options = {},
                        const Control& control = {}) {
  return call("tune", {model}, options, control);
}
inline std::string explain(const std::vector<std::filesystem::path>& files,
                           const Options& options = {}, const Control& control = {}) {
  return call("explain", files, options, control);
}

enum class Type : uint8_t {
  kFloat32,
  kFloat16,
  kBfloat16,
  kFloat64,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kBool
};

// A view of a tensor, or of an image: rows x columns, or rows x columns x bands.
struct Array {
  Type type = Type::kFloat32;
  std::vector<int64_t> shape;
  const void* data = nullptr;
  // In bytes, and may be negative. None if it is dense and row-major.
  std::vector<int64_t> strides;
  std::shared_ptr<void> owner;  // Of the data, if the array has one.
};

// Takes an image's rows from the top, and gives the result's as they are done. For one thread.
class RowStream {
 public:
  class State;
  explicit RowStream(std::shared_ptr<State> state) : state_(std::move(state)) {}

  // The next rows, any number. Returns when they have been copied.
  void push(const Array& rows);
  // The rows that are done and were not pulled yet. Until the last row has been pushed it doesn't
  // wait, and may give nothing; after that, nothing means the end.
  std::optional<Array> pull();

 private:
  std::shared_ptr<State> state_;
};

// A model with its settings, loaded once. It does one thing at a time: other threads wait, or
// are refused while a stream is unfinished.
class Model {
 public:
  // The options are those of `flatout run`, such as "plan", "on", "threads" and "range". "memory"
  // bounds what flatout takes beside the caller's own.
  explicit Model(const std::filesystem::path& file, const Options& options = {});

  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;

  // Any model, on inputs in the order of their names. The outputs are valid until the next call,
  // unless `keeps` asks for copies of their own. The first call at new shapes compiles the model.
  std::vector<Array> run(std::span<const Array> inputs, bool keeps = false);

  // An image network, exactly and in bounded memory, on uint8, uint16, int16 or float32 pixels. The
  // result has three dimensions, and owns its data.
  Array run_image(const Array& image, const Control& control = {});
  // The same for a file or a folder. It opens the model anew, and so waits for no other call.
  void run_file(const std::filesystem::path& input, const std::filesystem::path& output,
                const Control& control = {});
  // The same for rows to come. A model with global operators must see them twice, and so may fail.
  RowStream stream(Type type, const std::vector<int64_t>& shape, const Control& control = {});

  // The JSON document of `flatout run` for the last image that was finished, with its notes.
  std::string report() const;

  class State;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace v1
}  // namespace flatout

#pragma GCC visibility pop
