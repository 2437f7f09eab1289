#include "evidence/timelines/cupti_tables.h"

#include <cxxabi.h>
#include <fmt/format.h>

#include "core/units.h"

namespace flatout::evidence {
namespace {

using records::DeviceWork;
using records::kNoStream;
using records::WorkKind;
using Row = Database::Row;

// The columns that every query here starts with.
enum SharedColumn : uint8_t { kProcess, kContext, kStream, kCorrelation, kShared };

std::vector<std::string> with_shared(std::vector<std::string> columns) {
  columns.insert(columns.begin(), {"globalPid", "contextId", "streamId", "correlationId"});
  return columns;
}

std::string demangled(const std::string& name) {
  // The demangler's time and stack grow steeply with nesting.
  constexpr size_t kLongest = 1024;
  if (!name.starts_with("_Z") || name.size() > kLongest) return name;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : name;
}

}  // namespace

CuptiTables::CuptiTables(const Database& database, Dialect dialect)
    : database_(database), dialect_(std::move(dialect)) {
  database.each_row(dialect_.strings, {dialect_.string_id, "value"},
                    [&](Row row) { strings_[row[0]] = row.text(1); });
}

std::string_view CuptiTables::string(int64_t id) const {
  const auto entry = strings_.find(id);
  return entry == strings_.end() ? std::string_view("unnamed") : entry->second;
}

void CuptiTables::set_stream_flag(const TimelineBuilder::StreamId& id, int64_t flag) {
  using enum records::Stream::Kind;
  constexpr std::array kKinds{kUnknown, kBlocking, kNonBlocking, kDefault};
  auto& kind = builder_.stream_at(builder_.stream(id)).kind;
  if (kind != kDefault && flag >= 0 && flag < std::ssize(kKinds)) kind = kKinds.at(flag);
}

void CuptiTables::set_default_stream(const TimelineBuilder::StreamId& id) {
  builder_.stream_at(builder_.stream(id)).kind = records::Stream::Kind::kDefault;
}

int32_t CuptiTables::stream_in(Row row) {
  if (row[kStream] < 0 || row[kStream] == UINT32_MAX) return kNoStream;
  const auto process = row.has(kProcess) ? std::optional(process_of(row[kProcess])) : std::nullopt;
  return builder_.stream({process, row[kContext], row[kStream]});
}

void CuptiTables::read_work(std::string_view kind, const std::vector<std::string>& own_columns,
                            const Describe& describe) {
  std::vector<std::string> columns = with_shared(own_columns);
  const auto last = static_cast<int>(columns.size());
  columns.insert(columns.end(), {"start", "end", "deviceId"});
  database_.each_row(table(kind), columns, [&](Row row) {
    DeviceWork work{{row[last], row[last + 1]}, row[kCorrelation]};
    work.stream = stream_in(row);
    // A record that missed its timestamps has zeros.
    if (work.stream == kNoStream || work.time.end == 0) return;
    builder_.stream_at(work.stream).device = row[last + 2];
    describe(row, work);
    builder_.add_work(work);
  });
}

void CuptiTables::describe_copy(Row row, DeviceWork& work) {
  constexpr std::array kNames{"Memcpy",      "Memcpy HtoD", "Memcpy DtoH", "Memcpy HtoA",
                              "Memcpy AtoH", "Memcpy AtoA", "Memcpy AtoD", "Memcpy DtoA",
                              "Memcpy DtoD", "Memcpy HtoH", "Memcpy PtoP"};
  const int64_t kind = row[kShared];
  const char* name = kNames.at(kind > 0 && kind < std::ssize(kNames) ? kind : 0);
  work.name = builder_.name(name);
  work.kind = kind_by_name(name);
  work.bytes = row[kShared + 1];
  const int host_side = kShared + (work.kind == WorkKind::kUpload ? 2 : 3);
  work.is_pageable = work.kind != WorkKind::kDeviceCopy && row.has(host_side) &&
                     row[host_side] == dialect_.pageable;
  if (row[kShared + 4] > 0) work.correlation = row[kShared + 4];
}

void CuptiTables::read_device_side() {
  std::unordered_map<int64_t, int32_t> kernel_names;
  for (const char* kind : {"KERNEL", "CONCURRENT_KERNEL"}) {
    read_work(kind, {dialect_.kernel_name}, [&](Row row, DeviceWork& work) {
      const auto [entry, is_new] = kernel_names.try_emplace(row[kShared]);
      if (is_new) entry->second = builder_.name(demangled(std::string(string(row[kShared]))));
      work.name = entry->second;
    });
  }
  read_work("GRAPH_TRACE", {},
            [&](Row, DeviceWork& work) { work.name = builder_.name("CUDA graph"); });
  read_work("MEMSET", {}, [&](Row, DeviceWork& work) {
    work.name = builder_.name("Memset");
    work.kind = WorkKind::kFill;
  });
  for (const char* kind : {"MEMCPY", "MEMCPY2"}) {
    read_work(kind, {"copyKind", "bytes", "srcKind", "dstKind", "runtimeCorrelationId"},
              std::bind_front(&CuptiTables::describe_copy, this));
  }
  read_waits();
}

// An event's handle is recorded again and again. A wait is for its latest record.
void CuptiTables::read_waits() {
  enum Kind : uint8_t { kEventSync = 1, kStreamWait, kStreamSync };
  std::map<std::array<int64_t, 3>, int32_t> recorded;
  database_.each_row(table("CUDA_EVENT"), with_shared({"eventId"}), [&](Row row) {
    recorded[{row[kProcess], row[kShared], row[kCorrelation]}] = stream_in(row);
    builder_.add_wait({row[kCorrelation], stream_in(row)});
  });
  const auto columns = with_shared({dialect_.waited_event, dialect_.wait_kind});
  database_.each_row(table("SYNCHRONIZATION"), columns, [&](Row row) {
    const int64_t kind = row[kShared + 1];
    records::Wait wait{row[kCorrelation]};
    if (kind == kStreamWait) wait.waiting_stream = stream_in(row);
    if (kind == kStreamSync)
      wait = {row[kCorrelation], kNoStream, stream_in(row), row[kCorrelation]};
    auto record = recorded.lower_bound({row[kProcess], row[kShared], row[kCorrelation]});
    if ((kind == kEventSync || kind == kStreamWait) && record != recorded.begin()) {
      const auto [process, event, correlation] = (--record)->first;
      if (process == row[kProcess] && event == row[kShared]) {
        wait.stream = record->second;
        wait.until = correlation;
      }
    }
    builder_.add_wait(wait);
  });
}

std::string uuid_text(std::string_view stored) {
  constexpr size_t kBytes = 16;
  std::string text = lower_case(stored);
  if (stored.size() == kBytes) {
    text.clear();
    for (const unsigned char byte : stored) text += fmt::format("{:02x}", byte);
  }
  std::erase(text, '-');
  return text.find_first_not_of('0') == std::string::npos ? "" : text;
}

}  // namespace flatout::evidence
