#pragma once

#include "cli/front.h"
#include "report/explanation.h"
#include "report/json.h"
#include "report/mix_text.h"
#include "report/page.h"
#include "report/results_json.h"
#include "report/results_text.h"
#include "report/text.h"
#include "report/tune_text.h"

namespace flatout::cli {

template <class Record>
void print(Front& front, const Record& record, bool as_json) {
  if constexpr (requires { record.notes; }) {
    for (const std::string& note : record.notes) front.say("note: " + note);
  }
  front.print(as_json ? report::to_json(record) : report::to_text(record));
}

}  // namespace flatout::cli
