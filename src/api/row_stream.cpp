#include <condition_variable>
#include <thread>

#include "api/arrays.h"
#include "api/calls.h"
#include "api/model_state.h"

namespace flatout::inline v1 {

// The pipeline runs on a thread of its own, and meets the caller here.
class RowStream::State : image::Writer {
 public:
  State(std::shared_ptr<Model::State> model, image::ImageInfo info, const Control& control)
      : model_(std::move(model)),
        info_(std::move(info)),
        on_stop_(control.stop, [this] { stop_.request_stop(); }) {
    model_->require_no_stream();
    model_->is_streaming = true;
    thread_ = std::jthread([this, show = control.on_progress] { work({show, stop_.get_token()}); });
  }
  ~State() override { stop_.request_stop(); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void push(const Array& rows) {
    if (!rows.shape.empty() && rows.shape.front() == 0) return;
    const image::ImageInfo given = api::info_of(rows.type, rows.shape);
    if (given.size[kX] != info_.size[kX] || given.bands != info_.bands || given.type != info_.type)
      throw UsageError(
          "the rows must have the width, the bands and the type that the stream was opened with");
    if (pushed_ + given.size[kY] > info_.size[kY])
      throw UsageError("the image has only {} rows", info_.size[kY]);
    std::unique_lock lock(mutex_);
    pushed_ += given.size[kY];
    offered_ = &rows;
    unread_ = {0, given.size[kY]};
    changed_.notify_all();
    changed_.wait(lock, [&] { return unread_.empty() || has_ended_; });
    unread_ = {};
    if (failure_) std::rethrow_exception(failure_);
  }

  std::optional<Array> pull() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return pushed_ < info_.size[kY] || !made_.empty() || has_ended_; });
    if (failure_) std::rethrow_exception(failure_);
    if (made_.empty()) return std::nullopt;
    const Tensor rows = api::rows_for(result_, std::ssize(made_) / result_.row_bytes());
    std::ranges::copy(made_, rows.data.get());
    made_.clear();
    return api::array_of(rows);
  }

 private:
  class Reader : public image::Reader {
   public:
    explicit Reader(State& stream) : stream_(stream) {
      info_ = stream.info_;
      info_.can_be_reread = false;
    }
    void read(Range rows, std::byte* to) override { stream_.take(rows.size(), to); }

   private:
    State& stream_;
  };

  void work(const Control& control) {
    std::exception_ptr failure;
    try {
      bool is_read = false;
      const auto open = [&] {
        if (std::exchange(is_read, true))
          throw UsageError("this job reads its image more than once, so give it the whole image");
        return std::make_unique<Reader>(*this);
      };
      model_->run_rows(open, *this, control);
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    model_->is_streaming = false;
    failure_ = failure;
    has_ended_ = true;
    changed_.notify_all();
  }

  void take(int64_t count, std::byte* to) {
    std::unique_lock lock(mutex_);
    while (count > 0) {
      if (!changed_.wait(lock, stop_.get_token(), [&] { return !unread_.empty(); }))
        throw Cancelled();
      const Range rows = Range{0, count}.shifted(unread_.begin).within(unread_);
      api::copy_rows(*offered_, rows, to);
      to += rows.size() * info_.row_bytes();
      count -= rows.size();
      unread_.begin = rows.end;
      changed_.notify_all();
    }
  }

  void write(const image::ImageInfo& info, const image::NextRow& next_row) override {
    for (int64_t y = 0; y < info.size[kY]; ++y) {
      const std::byte* row = next_row();
      const std::scoped_lock lock(mutex_);
      if (y == 0) result_ = info;
      made_.insert(made_.end(), row, row + info.row_bytes());
      changed_.notify_all();
    }
  }

  std::shared_ptr<Model::State> model_;
  image::ImageInfo info_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_stop_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  int64_t pushed_ = 0;
  const Array* offered_ = nullptr;
  Range unread_;  // Its rows.
  image::ImageInfo result_;
  std::vector<std::byte> made_;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

RowStream Model::stream(Type type, const std::vector<int64_t>& shape, const Control& control) {
  return api::for_caller([&] {
    return RowStream(
        std::make_shared<RowStream::State>(state_, api::info_of(type, shape), control));
  });
}

void RowStream::push(const Array& rows) {
  api::for_caller([&] { state_->push(rows); });
}

std::optional<Array> RowStream::pull() {
  return api::for_caller([&] { return state_->pull(); });
}

}  // namespace flatout::inline v1
