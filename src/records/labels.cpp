#include "records/labels.h"

#include <filesystem>
#include <map>
#include <set>

namespace flatout::records {
namespace {

std::string file_name(const Result& result) {
  return std::filesystem::path(result.model).filename();
}

}  // namespace

Labels::Labels(const Results& results) {
  std::set<std::string> models;
  std::set<std::string> names;
  std::map<std::string, std::set<std::string>> values;
  for (const Result& result : results) {
    models.insert(result.model);
    names.insert(file_name(result));
    batches_vary_ |= result.batch != results.front().batch;
    for (const std::string& option : split(result.settings, ',')) {
      values[option.substr(0, option.find('='))].insert(option);
    }
  }
  models_vary_ = models.size() > 1;
  names_collide_ = names.size() < models.size();
  for (const char* key : {"threads", "streams"}) {
    if (values[key].size() == 1) shared_options_.push_back(*values[key].begin());
  }
  shared_options_.emplace_back("streams=1");
}

std::string Labels::model(const Result& result) const {
  return names_collide_ ? result.model : file_name(result);
}

std::string Labels::target(const Result& result) const {
  std::string label;
  for (const std::string& field : split(result.settings, ',')) {
    if (std::ranges::count(shared_options_, field) == 0 || contains(result.target, field)) {
      label += (label.empty() ? "" : ",") + field;
    }
  }
  return label;
}

std::string Labels::operator()(const Result& result) const {
  return (models_vary_ ? model(result) + " on " : "") + target(result) +
         (batches_vary_ ? " at batch " + std::to_string(result.batch) : "");
}

}  // namespace flatout::records
