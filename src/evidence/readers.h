#pragma once

#include <nlohmann/json_fwd.hpp>
#include <set>

#include "core/error.h"
#include "evidence/input.h"
#include "records/evidence.h"

// One function for each format. Each adds to the evidence of one file, and throws an Error that
// doesn't name the file.
namespace flatout::evidence {

class Database;
using Lines = std::vector<std::string_view>;

inline constexpr const char* kEpochClock = "epoch";

void read_kineto(Input& input, records::Evidence& evidence);
void read_ort_run(Input& input, records::Evidence& evidence);
void read_nsight(const Database& database, const std::string& file, records::Evidence& evidence);
void read_nvprof_database(const Database& database, records::Evidence& evidence);

// These return whether they found their format. One text may hold the output of several tools.
bool read_nvprof_text(const Lines& lines, const std::string& file, records::Evidence& evidence);
bool read_trtexec_log(const Lines& lines, records::Evidence& evidence);
bool read_benchmark_app_log(const Lines& lines, records::Evidence& evidence);
bool read_tflite_log(const Lines& lines, records::Evidence& evidence);
bool read_tegrastats(const Lines& lines, records::Evidence& evidence);
bool read_table(const Lines& lines, records::Evidence& evidence);

// They may also throw nlohmann's exceptions.
bool read_trtexec_json(const nlohmann::json& document, records::Evidence& evidence);
bool read_benchmark_app_json(const nlohmann::json& document, records::Evidence& evidence);
bool read_own_json(const nlohmann::json& document, records::Evidence& evidence);

}  // namespace flatout::evidence
