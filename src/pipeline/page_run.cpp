#include "pipeline/page_run.h"

#include <numeric>

#include "core/machine.h"
#include "engines/engines.h"
#include "engines/shared/runner.h"
#include "pipeline/composer.h"
#include "pipeline/notes.h"
#include "pipeline/percentiles.h"
#include "pipeline/verification.h"

namespace flatout::pipeline {
namespace {

// Passes pixels on, and tells of them.
class Relay : public PixelSink {
 public:
  Relay(PixelSink& next, PixelSink* listener, std::function<void(Rect)> on_finished)
      : next_(next), listener_(listener), on_finished_(std::move(on_finished)) {}

  void await(int64_t row_end) override { next_.await(row_end); }
  void write(int64_t y, Range columns, Samples from) override {
    if (listener_ != nullptr) listener_->write(y, columns, from);
    next_.write(y, columns, from);
  }
  void finished(Rect area) override {
    next_.finished(area);
    on_finished_(area);
  }
  std::optional<Coding> coding() const override {
    return listener_ == nullptr ? next_.coding() : std::nullopt;
  }
  std::byte* coded_row(int64_t y) override { return next_.coded_row(y); }
  void add_losses(const Losses& losses) override { next_.add_losses(losses); }

 private:
  PixelSink& next_;
  PixelSink* listener_;
  std::function<void(Rect)> on_finished_;
};

// Leaves `rows` rewound.
bool is_opaque(InputRows& rows) {
  const auto [height, width] = rows.info().size;
  std::vector<float> alpha(width, 1);
  const auto is_full = [&] { return std::ranges::min(alpha) >= 1; };
  for (int64_t y = 0; y < height && is_full(); ++y) {
    rows.await(y + 1);
    rows.read(y, {0, width}, rows.info().bands - 1, {}, alpha.data(), 1);
    rows.release_above(y);
  }
  rows.rewind();
  return is_full();
}

class PageRun {
 public:
  PageRun(const PageTask& task, std::unique_ptr<image::Reader> reader)
      : task_(task),
        job_(task.workshop.job),
        wishes_(job_.wishes),
        model_(task.workshop.model),
        input_(reader->info()),
        record_{.model = job_.model,
                .input = task.files.input,
                .output = task.files.output,
                .input_size = input_.size,
                .threads = task.station.threads,
                .memory_limit_bytes = job_.memory_bytes,
                .input_pixels = Shape{1, input_.size}.pixels(),
                .notes = reader->notes()} {
    const Conventions& conventions = wishes_.conventions;
    int64_t offered =
        conventions.bands.empty() ? input_.colour_bands() : std::ssize(conventions.bands);
    if (conventions.channels != Conventions::Channels::kMatch) offered = 1;
    network_ = model_.network(offered);
    const graph::Ints& further = model_.further_channels();
    add_part(std::move(reader), task.reopen, task.files.input,
             network_->input_channels() - std::reduce(further.begin(), further.end()), conventions);
    for (size_t i = 0; i < further.size(); ++i) {
      const std::filesystem::path& path = task.files.further_images[i];
      const auto open = [&path, &task] {
        return image::open_image(path, {task.selection.level, task.selection.region});
      };
      add_part(open(), open, path, further[i], {.range = conventions.range});
    }
  }

  records::RunRecord run() {
    const bool is_small =
        task_.encoding.pages == 1 &&
        feed_.working_bytes() + feed_.row_bytes() * static_cast<double>(input_.size[kY]) <
            kSmallFileBytes / 3;
    if (is_small && task_.workshop.is_for_many) feed_.await(input_.size[kY]);
    if (!task_.turn.owns_lock()) task_.turn.lock();
    if (std::exchange(task_.station.kept_for, network_.get()) != network_.get())
      task_.station.keepsakes->clear();
    if (const auto percents = wishes_.conventions.percentiles) {
      Feed::Part& first = feed_.parts.front();
      first.bands.set_extremes(find_percentiles(first.rows, first.bands.picked(), *percents));
    }
    may_have_highlights_ = feed_.may_have_highlights();
    drops_alpha_ = task_.encoding.format == image::Format::kJpeg && bands().carries_alpha() &&
                   is_opaque(feed_.parts.front().rows);
    std::vector<std::filesystem::path> others = task_.files.further_images;
    others.insert(others.end(),
                  {task_.files.input, task_.files.output, task_.encoding.spill_folder});
    model_.about([&] { transfer(is_small); }, others);
    return record_;
  }

 private:
  const Bands& bands() const { return feed_.parts.front().bands; }

  void add_part(std::unique_ptr<image::Reader> reader, const OpenImage& reopen,
                const std::filesystem::path& path, int64_t channels,
                const Conventions& conventions) {
    if (reader->info().size != input_.size) {
      throw Error("{}: is {}, and must be as large as {}, which is {}", path.string(),
                  format_size(reader->info().size), record_.input, format_size(input_.size));
    }
    feed_.parts.emplace_back(std::move(reader), path, reopen,
                             Bands::Model{job_.model, channels, network_->input_type()},
                             conventions, job_.stop);
  }

  image::ImageInfo output_for(const Bands::Made& made) const {
    image::ImageInfo wanted = bands().output_for(made);
    if (drops_alpha_ && std::exchange(wanted.has_alpha, false)) --wanted.bands;
    return image::storable(wanted, task_.encoding, wishes_.conventions.depth.has_value(),
                           task_.files.output);
  }

  double encoding_bytes(const image::ImageInfo& output) const {
    return (task_.file != nullptr ? image::writing_bytes(output, task_.encoding) : 0) +
           Strips(output.size[kY], output.row_bytes()).spare_bytes() +
           (bands().rounds() > 1 ? static_cast<double>(Composer::kMostHeldBytes) : 0);
  }

  Budget budget(double free_bytes, double output_row_bytes) const {
    const bool is_held =
        feed_.working_bytes() > static_cast<double>(std::max(input_.bytes(), 64 * kMegabyte));
    return {
        fmt::format("{} ({}{})", record_.input, format_size(input_.size),
                    is_held ? ", which is coded so that much of it must be decoded at once" : ""),
        static_cast<double>(job_.memory_bytes), free_bytes - feed_.working_bytes(),
        feed_.row_bytes(), output_row_bytes};
  }

  engines::ImageJob image_job() {
    const Station& station = task_.station;
    return {
        *network_,
        input_.size,
        feed_,
        station.targets.empty() ? engines::choose_target(*network_).target
                                : station.targets.front(),
        station.threads,
        job_.tile,
        [this](const Shape& result) {
          // Until the model has run, its output's channels may be a guess. What a format can't
          // hold is found then.
          const image::ImageInfo output = network_ && !network_->geometry()
                                              ? guessed_output(result)
                                              : output_for({result, output_type_});
          const double codec_bytes = encoding_bytes(output);
          return budget(task_.workshop.free_bytes() * task_.station.memory_share - codec_bytes,
                        static_cast<double>(output.row_bytes()));
        },
        job_.stop,
        job_.grid,
        {wishes_.halo_px, wishes_.may_approximate, task_.encoding.spill_folder, station.keepsakes,
         [this](double done) { show_progress(done); }, !job_.is_guest, may_have_highlights_}};
  }

  image::ImageInfo guessed_output(const Shape& result) const {
    return {result.size, bands().rounds() * bands().bands_a_round({result}) + 1, false,
            wishes_.conventions.depth.value_or(input_.type)};
  }

  std::unique_ptr<engines::ImageRunner> make_runner() {
    const engines::ImageJob job = image_job();
    record_.target = job.target.name();
    const std::vector<engines::Target>& targets = task_.station.targets;
    return targets.size() > 1 ? engines::shared::make_runner(job, targets)
                              : engines::make_image_runner(job);
  }

  void show_progress(double of_round) const {
    if (!task_.on_progress) return;
    task_.on_progress((static_cast<double>(feed_.round) + of_round) /
                      static_cast<double>(bands().rounds()));
  }

  void transfer(bool is_small) {
    output_type_ = network_->output_type();
    auto runner = make_runner();
    const engines::ImagePlan plan = runner->plan();
    const Bands::Made made{plan.result, plan.type};
    const image::ImageInfo info = output_for(made);
    if (task_.file != nullptr) require_space(info);
    task_.workshop.forecast(plan.forecast);
    if (!task_.workshop.is_for_many && task_.encoding.pages * bands().rounds() == 1 &&
        !wishes_.verifies) {
      network_.reset();
      model_.forget();
    }

    OutputRows output(task_.writer, info, job_.stop);
    Composer composer(feed_, made, output, task_.encoding.spill_folder);
    std::optional<Verification> verification;
    for (; feed_.round + 1 < bands().rounds(); runner = make_runner()) {
      run_round(*runner, composer, nullptr);
      runner.reset();
      ++feed_.round;
      feed_.rewind();
    }
    if (wishes_.verifies) verification.emplace(plan);
    run_round(*runner, composer, verification ? &*verification : nullptr);

    record_.output_size = info.size;
    record_.method = runner->plan().method;
    record_.tile = plan.rectangle;
    record_.work_factor = plan.work_factor;
    runner->describe(record_);
    const std::optional<records::Placement> placement = runner->placement();
    runner.reset();
    if (is_small && !verification && encoding_bytes(info) < kSmallFileBytes / 2)
      task_.turn.unlock();
    output.close();
    note_losses({input_, info, task_.encoding.format, wishes_.conventions, output.losses()},
                placement, record_);
    if (placement) note_placement(*placement, task_.station.targets, record_);
    if (verification) verify(*verification);
  }

  // A compressed file's size is unknown, and seldom under this share.
  void require_space(const image::ImageInfo& info) const {
    const image::Encoding& encoding = task_.encoding;
    const bool is_plain = encoding.format == image::Format::kTiff && encoding.compression == "none";
    const int64_t bytes = encoding.is_pyramid ? info.bytes() / 3 * 5 : info.bytes();
    task_.file->require_space((is_plain ? bytes : bytes / 20) *
                              (task_.selection.page.value().directory == 0 ? encoding.pages : 1));
  }

  void run_round(engines::ImageRunner& runner, Composer& composer, PixelSink* listener) {
    const engines::ImagePlan& plan = runner.plan();
    const Shape result = plan.result;
    double done_pixels = 0;
    Relay relay(composer, listener, [&](Rect area) {
      const int64_t row = area[kY].end;
      if (area[kX].end == result.size[kX] && row < result.size[kY])
        feed_.release_above(std::min(runner.first_row_needed(row), composer.first_row_needed(row)));
      done_pixels += static_cast<double>(area[kY].size() * area[kX].size());
      show_progress(std::lerp(plan.gathering_share, 1.0, done_pixels / result.pixels()));
    });
    runner.run(relay);
  }

  void verify(Verification& verification) {
    task_.station.keepsakes->clear();
    feed_.rewind();
    engines::ImageJob job = image_job();
    job.budget = [&](const Shape&) {
      return budget(static_cast<double>(job_.memory_bytes) * Budget::kPlannedShare -
                        static_cast<double>(job_.is_guest ? 0 : resident_bytes()),
                    0);
    };
    verification.compare(job, feed_, record_);
  }

  const PageTask& task_;
  const Job& job_;
  const Wishes& wishes_;
  Model& model_;
  image::ImageInfo input_;
  records::RunRecord record_;
  std::shared_ptr<const graph::Network> network_;
  ElementType output_type_ = ElementType::kFloat32;
  Feed feed_;
  bool drops_alpha_ = false;
  bool may_have_highlights_ = false;
};

}  // namespace

records::RunRecord run_page(const PageTask& task, std::unique_ptr<image::Reader> reader) {
  return PageRun(task, std::move(reader)).run();
}

}  // namespace flatout::pipeline
