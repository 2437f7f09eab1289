#include "stream/cuda/bus.h"

namespace flatout::stream::cuda {
namespace {

int64_t row_bytes_of(const Parcel& parcel) {
  return parcel.columns.size() * parcel.bands * size_of(parcel.type);
}

std::vector<Range> pieces_of(Range rows, const Parcel& parcel) {
  return cut(rows, std::max<int64_t>(
                       {1, Bus::kSlotBytes / row_bytes_of(parcel), ceil_div(rows.size(), 2)}));
}

}  // namespace

Bus::Slot& Bus::Lane::take(int64_t bytes) {
  Slot& slot = slots[turns++ % kSlots];
  slot.copied.await();
  slot.host.reserve(std::max(bytes, kSlotBytes));
  slot.device.reserve(std::max(bytes, kSlotBytes));
  return slot;
}

// An upload waits for the kernel that read the slot last, and a download for the one that fills it.
void Bus::copy(const Lane& lane, const Slot& slot, int64_t bytes) {
  const bool is_up = &lane == &up_;
  slot.converted.hold_back(lane.stream);
  stopwatch_.time(lane.stream, copy_seconds ? &(*copy_seconds)[is_up ? 0 : 1] : nullptr, [&] {
    check(is_up ? cudaMemcpyAsync(slot.device.data(), slot.host.data(), bytes,
                                  cudaMemcpyHostToDevice, lane.stream)
                : cudaMemcpyAsync(slot.host.data(), slot.device.data(), bytes,
                                  cudaMemcpyDeviceToHost, lane.stream),
          "copy pixels");
  });
  slot.copied.record(lane.stream);
}

void Bus::upload(Range rows, Parcel parcel, const ForRow& fill, const Convert& decode) {
  const int64_t row_bytes = row_bytes_of(parcel);
  for (const Range piece : pieces_of(rows, parcel)) {
    const Slot& slot = up_.take(piece.size() * row_bytes);
    team_.for_each(piece.size(), [&](int64_t i, int) {
      fill(piece.begin + i, slot.host.data() + i * row_bytes);
    });
    copy(up_, slot, piece.size() * row_bytes);
    slot.copied.hold_back(computing_);
    parcel.data = slot.device.data();
    parcel.first_row = piece.begin;
    decode(parcel, piece);
    slot.converted.record(computing_);
  }
}

void Bus::download(Range rows, Parcel parcel, const Convert& encode, const Recipient& recipient) {
  const int64_t row_bytes = row_bytes_of(parcel);
  for (const Range piece : pieces_of(rows, parcel)) {
    if (waiting_.size() == kSlots) deliver_first();
    const Slot& slot = down_.take(piece.size() * row_bytes);
    parcel.data = slot.device.data();
    parcel.first_row = piece.begin;
    encode(parcel, piece);
    slot.converted.record(computing_);
    copy(down_, slot, piece.size() * row_bytes);
    waiting_.push_back({&slot, piece, row_bytes, recipient, step_});
  }
}

void Bus::end_step() {
  while (!waiting_.empty() && waiting_.front().step < step_) deliver_first();
  ++step_;
}

void Bus::deliver_first() {
  const Delivery delivery = std::move(waiting_.front());
  waiting_.pop_front();
  delivery.slot->copied.await();
  delivery.recipient.before(delivery.rows);
  team_.for_each(delivery.rows.size(), [&](int64_t i, int) {
    delivery.recipient.take(delivery.rows.begin + i,
                            delivery.slot->host.data() + i * delivery.row_bytes);
  });
  delivery.recipient.after(delivery.rows);
}

void Bus::drop_grown_slots() {
  for (Lane* lane : {&up_, &down_}) {
    for (Slot& slot : lane->slots) {
      if (slot.host.bytes() <= kSlotBytes) continue;
      slot.device = {};
      slot.host = {};
    }
  }
}

void Bus::drain() {
  while (!waiting_.empty()) deliver_first();
}

}  // namespace flatout::stream::cuda
