#include "engines/agreement.h"

#include <cmath>

namespace flatout::engines {
namespace {

// So that a map which is all but zero isn't judged on its rounding.
constexpr double kLeastScale = 1e-3;

// One output, over all the calls.
class Deviation {
 public:
  void add(const Tensor& got, const Tensor& expected) {
    type_ = expected.type;
    if (got.count() != expected.count()) largest_ = differing_ = INFINITY;
    for (int64_t i = 0, end = std::min(got.count(), expected.count()); i < end; ++i) {
      const double mine = got.at(i);
      const double right = expected.at(i);
      ++count_;
      if (std::isfinite(right)) {
        least_ = std::min(least_, right);
        most_ = std::max(most_, right);
      }
      if (mine == right || (std::isnan(mine) && std::isnan(right))) continue;
      ++differing_;
      largest_ =
          std::isfinite(mine - right) ? std::max(largest_, std::abs(mine - right)) : INFINITY;
    }
  }

  double error() const {
    if (is_real(type_)) return largest_ / std::max(most_ - least_, kLeastScale);
    const bool is_quantised = type_ != ElementType::kBool && size_of(type_) <= 2;
    if (is_quantised) return largest_ / (size_of(type_) == 1 ? 255 : 65535);
    return differing_ / std::max(count_, 1.0);
  }

 private:
  ElementType type_ = ElementType::kFloat32;
  double largest_ = 0;
  double differing_ = 0;
  double count_ = 0;
  // The range takes in zero, so that it is at least the largest magnitude.
  double least_ = 0;
  double most_ = 0;
};

bool is_classifier(const Tensors& outputs, int64_t batch) {
  if (outputs.size() != 1 || outputs[0].dims.size() < 2) return false;
  const Tensor& scores = outputs[0];
  const int64_t classes = std::max(scores.dims[1], scores.dims.back());
  return classes > 1 && scores.count() == batch * classes &&
         (is_real(scores.type) || size_of(scores.type) == 1);
}

int64_t best_of(const Tensor& scores, int64_t first, int64_t count) {
  int64_t best = first;
  for (int64_t i = first; i < first + count; ++i) {
    if (scores.at(i) > scores.at(best)) best = i;
  }
  return best;
}

}  // namespace

double tolerance_for(std::string_view precision) {
  if (precision == "int8") return 0.1;
  if (precision == "bf16") return 0.05;
  return precision == "fp32" || precision == "fp64" ? 1e-3 : 0.02;
}

records::Agreement agreement_of(const Answers& got, const Answers& expected, int64_t batch) {
  records::Agreement agreement{.items = std::ssize(got) * batch};
  if (got.front().size() != expected.front().size()) return {.error = INFINITY};
  for (size_t output = 0; output < expected.front().size(); ++output) {
    Deviation deviation;
    for (size_t call = 0; call < got.size(); ++call) {
      deviation.add(got[call][output], expected[call][output]);
    }
    agreement.error = std::max(agreement.error, deviation.error());
  }
  double same = 0;
  for (size_t call = 0; call < got.size(); ++call) {
    if (!is_classifier(expected[call], batch) || !is_classifier(got[call], batch)) return agreement;
    const Tensor& right = expected[call][0];
    if (right.count() != got[call][0].count()) return agreement;
    const int64_t classes = right.count() / batch;
    for (int64_t first = 0; first < right.count(); first += classes) {
      // Quantised scores often tie.
      same += right.at(best_of(got[call][0], first, classes)) ==
                      right.at(best_of(right, first, classes))
                  ? 1
                  : 0;
    }
  }
  agreement.top1 = same / static_cast<double>(agreement.items);
  return agreement;
}

}  // namespace flatout::engines
