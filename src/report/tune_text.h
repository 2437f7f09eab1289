#pragma once

#include "records/tune_record.h"

namespace flatout::report {

// With what `results` measured of its options, if there are any.
std::string to_text(const records::TileTable& table, const records::Results& results = {});
std::string verdict_of(const records::TuneRecord& tune);
std::string to_text(const records::TuneRecord& tune);

}  // namespace flatout::report
