#pragma once

#include "evidence/timelines/builder.h"
#include "evidence/timelines/database.h"

namespace flatout::evidence {

// The tables that nvprof and Nsight Systems both fill from CUPTI's records, under nearly the same
// names.
class CuptiTables {
 public:
  struct Dialect {
    std::string strings;  // The table, and its key.
    std::string string_id;
    std::string kernel_name;
    std::string wait_kind;
    std::string waited_event;
    int64_t pageable = 0;
  };

  CuptiTables(const Database& database, Dialect dialect);

  static std::string table(std::string_view kind) {
    return "CUPTI_ACTIVITY_KIND_" + std::string(kind);
  }
  // The process of one of Nsight's global ids.
  static int64_t process_of(int64_t global_id) { return (global_id >> 24) & 0xffffff; }

  std::string_view string(int64_t id) const;
  TimelineBuilder& builder() { return builder_; }
  void set_stream_flag(const TimelineBuilder::StreamId& id, int64_t flag);
  void set_default_stream(const TimelineBuilder::StreamId& id);
  // Kernels, copies, fills and waits.
  void read_device_side();

 private:
  using Describe = std::function<void(Database::Row, records::DeviceWork&)>;

  int32_t stream_in(Database::Row row);
  void read_work(std::string_view kind, const std::vector<std::string>& own_columns,
                 const Describe& describe);
  void describe_copy(Database::Row row, records::DeviceWork& work);
  void read_waits();

  const Database& database_;
  Dialect dialect_;
  std::unordered_map<int64_t, std::string> strings_;
  TimelineBuilder builder_;
};

// A device's UUID as text, whether it is stored as that or as bytes. Empty if it is all zeros.
std::string uuid_text(std::string_view stored);

}  // namespace flatout::evidence
