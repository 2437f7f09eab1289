#include "evidence/readers.h"
#include "evidence/timelines/cupti_tables.h"

namespace flatout::evidence {
namespace {

using records::Timeline;
using Row = Database::Row;

void read_streams(const Database& database, CuptiTables& tables) {
  database.each_row("TARGET_INFO_CUDA_STREAM", {"processId", "contextId", "streamId", "flag"},
                    [&](Row row) { tables.set_stream_flag({row[0], row[1], row[2]}, row[3]); });
  for (const auto& [table, column] : {std::pair{"TARGET_INFO_CUDA_CONTEXT_INFO", "nullStreamId"},
                                      std::pair{"TARGET_INFO_CUDA_NULL_STREAM", "streamId"}}) {
    database.each_row(table, {"processId", "contextId", column},
                      [&](Row row) { tables.set_default_stream({row[0], row[1], row[2]}); });
  }
}

void read_calls(const Database& database, CuptiTables& tables) {
  database.each_row(CuptiTables::table("RUNTIME"),
                    {"start", "end", "correlationId", "nameId", "globalTid"}, [&](Row row) {
                      const std::string_view name = tables.string(row[3]);
                      const int32_t unversioned =
                          tables.builder().name(name.substr(0, name.rfind("_v")));
                      tables.builder().add_call(CuptiTables::process_of(row[4]),
                                                {{row[0], row[1]}, row[2], unversioned});
                    });
}

// Each process numbers the devices that it can see from 0.
void name_gpus(const Database& database, const std::string& file,
               std::vector<Timeline>& timelines) {
  std::map<int64_t, records::Gpu> gpus;
  database.each_row("TARGET_INFO_GPU", {"id", "name", "uuid"}, [&](Row row) {
    gpus[row[0]] = {std::string(row.text(1)), uuid_text(row.text(2))};
  });
  std::map<std::pair<int64_t, int64_t>, int64_t> seen_as;
  database.each_row("TARGET_INFO_CUDA_DEVICE", {"pid", "cudaId", "gpuId"},
                    [&](Row row) { seen_as[{row[0], row[1]}] = row[2]; });
  for (Timeline& timeline : timelines) {
    for (const records::Stream& stream : timeline.streams) {
      const auto entry = seen_as.find({timeline.process, stream.device});
      const int64_t id = entry == seen_as.end() ? stream.device : entry->second;
      records::Gpu& gpu = timeline.gpus[stream.device] = gpus[id];
      if (gpu.identity.empty())
        gpu.identity = fmt::format("{} {} {}", timeline.clock == file ? file : "", id, gpu.name);
    }
  }
}

}  // namespace

void read_nsight(const Database& database, const std::string& file, records::Evidence& evidence) {
  CuptiTables tables(database, {"StringIds", "id", "demangledName", "syncType", "eventId", 0});
  read_streams(database, tables);
  read_calls(database, tables);
  tables.read_device_side();

  int64_t origin_ns = 0;
  database.each_row("TARGET_INFO_SESSION_START_TIME", {"utcEpochNs"},
                    [&](Row row) { origin_ns = row[0]; });
  const Timeline common{.clock = origin_ns > 0 ? kEpochClock : file};
  evidence.timelines = std::move(tables.builder()).finish(common, origin_ns);
  if (evidence.timelines.empty())
    throw Error("holds no CUDA calls or kernels. Record them with 'nsys profile --trace=cuda'");

  name_gpus(database, file, evidence.timelines);
  std::map<int64_t, std::string> programs;
  database.each_row("PROCESSES", {"pid", "name"}, [&](Row row) { programs[row[0]] = row.text(1); });
  for (Timeline& timeline : evidence.timelines) timeline.program = programs[timeline.process];
}

}  // namespace flatout::evidence
