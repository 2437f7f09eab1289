#pragma once

#include "records/mix_record.h"

namespace flatout::report {

std::string verdict_of(const records::MixRecord& mix);
std::string to_text(const records::MixRecord& mix);

}  // namespace flatout::report
