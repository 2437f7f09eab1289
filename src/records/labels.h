#pragma once

#include "records/result.h"

namespace flatout::records {

// Short names that tell `results` apart: each one's target, and whatever else varies among them.
class Labels {
 public:
  explicit Labels(const Results& results);

  bool models_vary() const { return models_vary_; }
  bool batches_vary() const { return batches_vary_; }
  // The file's name, or its path if two models share the name.
  std::string model(const Result& result) const;
  // With the options of its settings that vary.
  std::string target(const Result& result) const;
  std::string operator()(const Result& result) const;

 private:
  bool models_vary_ = false;
  bool names_collide_ = false;
  bool batches_vary_ = false;
  std::vector<std::string> shared_options_;
};

}  // namespace flatout::records
