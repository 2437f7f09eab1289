#include "evidence/readers.h"
#include "evidence/timelines/cupti_tables.h"

namespace flatout::evidence {
namespace {

using Row = Database::Row;
using CallNames = std::map<int64_t, std::string_view>;

// nvprof stores CUPTI's callback ids. These are the calls that queue work, or wait for it.
const CallNames& runtime_names() {
  static const CallNames names{{13, "cudaLaunch"},
                               {20, "cudaMalloc"},
                               {22, "cudaFree"},
                               {25, "cudaMallocHost"},
                               {26, "cudaFreeHost"},
                               {27, "cudaHostAlloc"},
                               {31, "cudaMemcpy"},
                               {32, "cudaMemcpy2D"},
                               {39, "cudaMemcpyToSymbol"},
                               {40, "cudaMemcpyFromSymbol"},
                               {41, "cudaMemcpyAsync"},
                               {44, "cudaMemcpy2DAsync"},
                               {49, "cudaMemset"},
                               {51, "cudaMemsetAsync"},
                               {126, "cudaThreadSynchronize"},
                               {131, "cudaStreamSynchronize"},
                               {135, "cudaEventRecord"},
                               {137, "cudaEventSynchronize"},
                               {147, "cudaStreamWaitEvent"},
                               {165, "cudaDeviceSynchronize"},
                               {211, "cudaLaunchKernel"},
                               {214, "cudaLaunchKernel_ptsz"},
                               {215, "cudaMemcpy_ptds"},
                               {225, "cudaMemcpyAsync_ptsz"},
                               {239, "cudaStreamSynchronize_ptsz"}};
  return names;
}

const CallNames& driver_names() {
  static const CallNames names{{17, "cuCtxSynchronize"},     {121, "cuEventSynchronize"},
                               {126, "cuStreamSynchronize"}, {276, "cuMemcpyHtoD"},
                               {277, "cuMemcpyHtoDAsync"},   {278, "cuMemcpyDtoH"},
                               {279, "cuMemcpyDtoHAsync"},   {307, "cuLaunchKernel"}};
  return names;
}

void read_calls(const Database& database, std::string_view kind, const CallNames& names,
                TimelineBuilder& builder) {
  database.each_row(CuptiTables::table(kind),
                    {"start", "end", "correlationId", "cbid", "processId"}, [&](Row row) {
                      const auto known = names.find(row[3]);
                      const int32_t name =
                          known != names.end()
                              ? builder.name(known->second)
                              : builder.name(fmt::format("{} call {}", lower_case(kind), row[3]));
                      if (row[0] > 0) builder.add_call(row[4], {{row[0], row[1]}, row[2], name});
                    });
}

}  // namespace

void read_nvprof_database(const Database& database, records::Evidence& evidence) {
  CuptiTables tables(database, {"StringTable", "_id_", "name", "type", "cudaEventId", 1});
  database.each_row(CuptiTables::table("STREAM"), {"contextId", "streamId", "flag"}, [&](Row row) {
    tables.set_stream_flag({std::nullopt, row[0], row[1]}, row[2]);
  });
  database.each_row(CuptiTables::table("CONTEXT"), {"contextId", "nullStreamId"},
                    [&](Row row) { tables.set_default_stream({std::nullopt, row[0], row[1]}); });
  read_calls(database, "RUNTIME", runtime_names(), tables.builder());
  read_calls(database, "DRIVER", driver_names(), tables.builder());
  tables.read_device_side();

  records::Timeline common{.clock = kEpochClock};
  database.each_row(CuptiTables::table("DEVICE"), {"id", "name", "uuid"}, [&](Row row) {
    common.gpus[row[0]] = {std::string(tables.string(row[1])), uuid_text(row.text(2))};
  });
  evidence.timelines = std::move(tables.builder()).finish(common, 0);
  if (evidence.timelines.empty()) {
    throw Error(
        "holds no CUDA calls or kernels. nvprof writes them when the program ends normally or "
        "calls cudaProfilerStop(); on a Jetson it must run as root");
  }
}

}  // namespace flatout::evidence
