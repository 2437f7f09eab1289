#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include "measure/channel.h"
#include "measure/messages.h"

// Messages as bytes. Both ends are of one build, so there are no versions.

// The binding stops compiling when the type gains a member that isn't listed.
#define FLATOUT_SEND(Type, ...)                            \
  template <class Archive>                                 \
  void serialize(Archive& archive, flatout::Type& value) { \
    auto& [__VA_ARGS__] = value;                           \
    archive(__VA_ARGS__);                                  \
  }

namespace cereal {

FLATOUT_SEND(records::Device, target, kind, name, engine_version, missing, remedy, is_untried)
FLATOUT_SEND(records::Placement, device, kind, version, precision, threads, parts, layers, names)
FLATOUT_SEND(records::Copies, in, out)
FLATOUT_SEND(records::Layer, name, op, kernel, device, precision, start, seconds, flops, bytes,
             is_launch)
FLATOUT_SEND(records::Load, kind, rate)
FLATOUT_SEND(records::Call, start, seconds, stream)
FLATOUT_SEND(records::Block, round, start, wall, seconds, calls, items, cpu, median, samples)
FLATOUT_SEND(graph::InputSpec, name, type, dims, dim_names, table_rows, alias, has_rank)
FLATOUT_SEND(graph::ModelFile, path, format, inputs, outputs, precision, weight_files, output_rows,
             picks, signatures, signature)
FLATOUT_SEND(engines::Target, engine, device, options)
FLATOUT_SEND(measure::messages::ListDevices, engine)
FLATOUT_SEND(measure::messages::Open, model, target, shapes, batch_axes, profiled, activation_bytes)
FLATOUT_SEND(measure::messages::Open::Reply, load_seconds, compile_seconds)
FLATOUT_SEND(measure::messages::Call, inputs)
FLATOUT_SEND(measure::messages::Call::Reply, seconds, outputs)
FLATOUT_SEND(measure::messages::Locate::Reply, placement, copies)
FLATOUT_SEND(measure::messages::RunBlock, pattern, batch, seconds)
FLATOUT_SEND(measure::messages::Profile, calls)
FLATOUT_SEND(measure::messages::Profile::Reply, call_seconds, calls)

template <class Archive>
void serialize(Archive& /*archive*/, flatout::measure::messages::Locate& /*empty*/) {}

template <class Archive>
void serialize(Archive& archive, flatout::Tensor& tensor) {
  archive(tensor.type, tensor.dims);
  if constexpr (Archive::is_loading::value)
    tensor = flatout::Tensor::zeros(tensor.type, tensor.dims);
  archive(binary_data(tensor.data.get(), tensor.bytes()));
}

}  // namespace cereal

#undef FLATOUT_SEND

namespace flatout::measure {

template <class... Values>
void send(Channel& channel, const Values&... values) {
  std::ostream stream(&channel);
  cereal::BinaryOutputArchive{stream}(values...);
  channel.pubsync();
}

template <class Value>
Value receive(Channel& channel) {
  std::istream stream(&channel);
  Value value{};
  cereal::BinaryInputArchive{stream}(value);
  return value;
}

}  // namespace flatout::measure
