#pragma once

#include <cmath>
#include <random>

#include "core/error.h"
#include "tune/laboratory.h"

namespace flatout::tune {

// A machine made of a formula, with noise and drift, and a clock that only its work moves.
class ScriptedLaboratory : public Laboratory {
 public:
  // The time of one call while all of a point's streams are busy. May throw Error.
  using Surface = std::function<double(const Point&)>;

  ScriptedLaboratory(Surface surface, unsigned seed, double noise, double budget_seconds = 60)
      : surface_(std::move(surface)), random_(seed), noise_(noise), seconds_left_(budget_seconds) {}

  std::unique_ptr<Trial> start(const Point& point) override {
    return std::make_unique<Scripted>(*this, point);
  }
  std::optional<records::Profile> profile(const Point& /*point*/) override { return std::nullopt; }
  double seconds_left() const override { return seconds_left_; }

 private:
  class Scripted : public Trial {
   public:
    Scripted(ScriptedLaboratory& laboratory, const Point& point)
        : laboratory_(laboratory),
          result_{.target = point.target.name(),
                  .settings = point.target.text(),
                  .batch = point.batch,
                  .streams = point.target.streams()} {
      result_.placement.threads = point.target.threads().value_or(0);
      result_.peak_rss_bytes = (50 + point.batch) << 20;
      if (point.target.device != "cpu") result_.placement.kind = records::DeviceKind::kAccelerator;
      try {
        call_seconds_ = laboratory.surface_(point) * laboratory.stray(0.005);
      } catch (const Error& error) {
        result_.error = error.what();
      }
      laboratory.seconds_left_ -= 0.15 + 2 * call_seconds_;
    }

    records::Result& result() override { return result_; }
    measure::Runner runner() override {
      return {[this](double seconds) { return run(seconds); }, &result_.blocks, call_seconds_};
    }

   private:
    measure::Block run(double seconds) {
      const double drift = 1 + 0.05 * std::sin(laboratory_.seconds_left_ / 4);
      const double call = call_seconds_ * drift * laboratory_.stray(laboratory_.noise_);
      const double turns = std::ceil(seconds / call);
      const double calls = turns * result_.streams;
      laboratory_.seconds_left_ -= turns * call;
      return {.wall_seconds = turns * call,
              .seconds = turns * call,
              .calls = calls,
              .items = calls * static_cast<double>(result_.batch),
              .median_seconds = call,
              .samples = std::vector<records::Call>(std::min(8, static_cast<int>(calls)),
                                                    {0, static_cast<float>(call)})};
    }

    ScriptedLaboratory& laboratory_;
    records::Result result_;
    double call_seconds_ = 0;
  };

  double stray(double spread) { return std::lognormal_distribution(0.0, spread)(random_); }

  Surface surface_;
  std::mt19937 random_;
  double noise_;
  double seconds_left_;
};

}  // namespace flatout::tune
