#pragma once

#include <iostream>

#include "core/error.h"
#include "report/explanation.h"
#include "report/json.h"
#include "report/mix_text.h"
#include "report/results_json.h"
#include "report/results_text.h"
#include "report/text.h"
#include "report/tune_text.h"

namespace flatout::cli {

inline std::string line_of(std::string_view message) {
  return "flatout: " + report::printable(message) + '\n';
}
inline void say(std::string_view message) { std::cerr << line_of(message); }

template <class Record>
void print(const Record& record, bool as_json) {
  if constexpr (requires { record.notes; }) {
    for (const std::string& note : record.notes) say("note: " + note);
  }
  std::cout << (as_json ? report::to_json(record) : report::to_text(record)) << std::flush;
  if (!std::cout) throw Error("cannot write to standard output");
}

}  // namespace flatout::cli
