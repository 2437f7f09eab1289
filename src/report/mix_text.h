#pragma once

#include "records/mix_record.h"

namespace flatout::report {

std::string to_text(const records::MixRecord& mix);

}  // namespace flatout::report
