#pragma once

#include <functional>

#include "core/team.h"
#include "core/units.h"
#include "stream/cuda/stopwatch.h"
#include "stream/cuda/tasks.h"

namespace flatout::stream::cuda {

// Moves rows to the device and back through pinned buffers, on streams of their own, so that the
// host, both copy engines and the kernels all work at once.
class Bus {
 public:
  static constexpr size_t kSlots = 4;
  static constexpr int64_t kSlotBytes = 4 * kMegabyte;
  // Both ways, on both sides.
  static constexpr int64_t kBytes = 4 * kSlots * kSlotBytes;
  // Slots grow to half a step, so that the host can queue one step while the one before runs. That
  // makes two steps on each side.
  static constexpr int64_t kStepsHeld = 4;

  // Queues, on the computing stream, the kernel that reads or writes these rows of the parcel.
  using Convert = std::function<void(const Parcel&, Range rows)>;
  // Called for many rows at once. Must not throw.
  using ForRow = std::function<void(int64_t y, std::byte* row)>;
  struct Recipient {
    std::function<void(Range rows)> before;
    ForRow take;
    std::function<void(Range rows)> after;
  };

  // The references must outlive this.
  Bus(const Stream& computing, Stopwatch& stopwatch, int threads)
      : computing_(computing), stopwatch_(stopwatch), team_(threads) {}

  void upload(Range rows, Parcel parcel, const ForRow& fill, const Convert& decode);
  // The recipient is called in the order of the rows, but later: by drain() at the latest.
  void download(Range rows, Parcel parcel, const Convert& encode, const Recipient& recipient);
  // Waits for the rows of the step before.
  void end_step();
  void drain();
  // While nothing is under way.
  void drop_grown_slots();
  // After a failure: forgets the rows that are under way.
  void abandon() { waiting_.clear(); }

  // Up and down; they are counted while it has a value.
  std::optional<std::array<double, 2>> copy_seconds;

 private:
  struct Slot {
    PinnedMemory host;
    DeviceMemory device;
    Event copied;
    Event converted;
  };
  struct Lane {
    Stream stream;
    std::array<Slot, kSlots> slots;
    size_t turns = 0;

    // The next slot, once its last copy is done.
    Slot& take(int64_t bytes);
  };
  struct Delivery {
    const Slot* slot;
    Range rows;
    int64_t row_bytes;
    Recipient recipient;
    int64_t step;
  };

  void copy(const Lane& lane, const Slot& slot, int64_t bytes);
  void deliver_first();

  const Stream& computing_;
  Stopwatch& stopwatch_;
  Team team_;
  Lane up_;
  Lane down_;
  std::deque<Delivery> waiting_;
  int64_t step_ = 0;
};

}  // namespace flatout::stream::cuda
