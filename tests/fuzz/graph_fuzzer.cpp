// Feeds libFuzzer's inputs through the ONNX reader, lowering and geometry, and the cutting into
// passes.
#include <fstream>

#include "core/scratch_folder.h"
#include "graph/network.h"
#include "graph/wiring.h"
#include "stream/passes.h"
#include "stream/preparation.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t count) {
  using namespace flatout;
  static const ScratchFolder folder;
  const std::filesystem::path path = folder.path() / "model.onnx";
  std::ofstream(path, std::ios::binary).write(bytes, static_cast<std::streamsize>(count));
  try {
    const graph::Network network(graph::wire(graph::read_onnx(path), {}).model);
    network.serialize();
    if (network.geometry())
      stream::cut_into_passes(
          stream::prepared(network.frame({45, 67}).graph, stream::Caution::kUsual));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
