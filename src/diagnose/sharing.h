#pragma once

#include "records/evidence.h"

// Why devices do less together than the sum of what they do alone.
namespace flatout::diagnose {

std::optional<records::Finding> devices_contend(const records::Sharing& sharing);

// For when nothing shows where the layers of the contending devices ran.
records::Finding contention_unexplained(const records::Sharing& sharing);

// Runs that were timed at the same time, beside the same ones alone. Removes the former from
// `runs`.
std::vector<records::Sharing> find_sharings(std::vector<const records::Run*>& runs,
                                            std::vector<std::string>& notes);

}  // namespace flatout::diagnose
