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

std::vector<double> sorted_values(const Answers& answers, size_t output, size_t calls) {
  std::vector<double> values;
  for (size_t call = 0; call < calls; ++call) {
    const Tensor& tensor = answers[call][output];
    for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
      if (std::isfinite(tensor.at(i))) values.push_back(tensor.at(i));
    }
  }
  std::ranges::sort(values);
  return values;
}

// Infinite unless nearly every value has a close partner on the other side.
double unordered_error(const std::vector<double>& got, const std::vector<double>& right,
                       double tolerance) {
  if (right.empty()) return got.empty() ? 0 : INFINITY;
  const double range =
      std::max({right.back() - right.front(), std::abs(right.back()), kLeastScale});
  double largest = 0;
  size_t pairs = 0;
  for (size_t a = 0, b = 0; a < got.size() && b < right.size();) {
    const double error = std::abs(got[a] - right[b]) / range;
    if (error > tolerance / 4) {
      ++(got[a] < right[b] ? a : b);
      continue;
    }
    largest = std::max(largest, error);
    ++pairs, ++a, ++b;
  }
  return 20 * pairs >= 19 * std::max(got.size(), right.size()) ? largest : INFINITY;
}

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
  if (precision.starts_with("int8")) return 0.1;
  if (precision.starts_with("bf16")) return 0.05;
  return precision == "fp32" || precision == "fp64" ? 1e-3 : 0.02;
}

records::Agreement agreement_of(const Answers& got, const Answers& expected, int64_t batch,
                                double tolerance, bool picks) {
  records::Agreement agreement{.tolerance = tolerance, .items = std::ssize(got) * batch};
  if (got.front().size() != expected.front().size()) return {INFINITY, tolerance};
  for (size_t output = 0; output < expected.front().size(); ++output) {
    Deviation deviation;
    for (size_t call = 0; call < got.size(); ++call) {
      deviation.add(got[call][output], expected[call][output]);
    }
    double error = deviation.error();
    if (picks && error > tolerance) {
      error =
          std::min(error, unordered_error(sorted_values(got, output, got.size()),
                                          sorted_values(expected, output, got.size()), tolerance));
    }
    agreement.error = std::max(agreement.error, error);
  }
  double same = 0;
  for (size_t call = 0; call < got.size(); ++call) {
    if (!is_classifier(expected[call], batch) || !is_classifier(got[call], batch)) return agreement;
    const Tensor& right = expected[call][0];
    if (right.count() != got[call][0].count() || std::isnan(right.at(0))) return agreement;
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
