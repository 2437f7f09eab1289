// Layers whose pixels come from the host or go there: the image, the result, and the store.

#include "stream/cuda/host_layers.h"

#include "stream/cuda/layers.h"

namespace flatout::stream::cuda {
namespace {

// Calls use(Samples) for a row of a planar parcel.
template <class Use>
void with_planes(const Parcel& parcel, std::byte* row, const Use& use) {
  std::vector<float*> channels(parcel.bands);
  for (int64_t c = 0; c < parcel.bands; ++c)
    channels[c] = reinterpret_cast<float*>(row) + c * parcel.columns.size();
  use(Samples{channels, 1});
}

// `links` holds the coding's own, on the device.
Parcel coded_parcel(const Coding& coding, Range columns, const DeviceMemory& links) {
  return {.type = coding.type,
          .columns = columns,
          .bands = coding.bands,
          .links = links.data<Coding::Link>()};
}

Bus::Convert encoder(const Device& device, const View& from) {
  return [&device, &from](const Parcel& parcel, Range rows) {
    device.run(Encode{from, parcel, device.tallies.data<Losses>()}, {rows, parcel.columns},
               parcel.bands);
  };
}

class EntryLayer : public Layer {
 public:
  using Layer::Layer;

  bool uses_host() const override { return true; }

  void begin_rectangle(Rect area) override {
    end_row_ = area[kY].end;
    coding_ = is_image(stage().op) ? device().image->coding() : std::nullopt;
    // The few bands that it picks out of many are smaller as floats.
    if (coding_ &&
        coding_->bands * size_of(coding_->type) > out().channels * size_of(ElementType::kFloat32))
      coding_.reset();
    if (coding_) links_.assign(coding_->links, device().stream);
  }

  void run(Rect area) override {
    Parcel parcel{.columns = area[kX], .bands = out().channels};
    const Bus::ForRow fill = is_image(stage().op) ? from_image(area, parcel) : from_store(area[kX]);
    device().bus.upload(area[kY], parcel, fill, [&](const Parcel& sent, Range rows) {
      device().run(Decode{sent, out(), device().overflow.data<int>()}, {rows, area[kX]},
                   out().packs);
    });
    complete(area);
  }

 private:
  Bus::ForRow from_image(Rect area, Parcel& parcel) const {
    const PixelSource& image = *device().image;
    const Size offset = device().image_offset;
    device().image->await(area[kY].end - offset[kY]);
    device().image->expect(std::min(area[kY].end + area[kY].size(), end_row_) - offset[kY]);
    const Range columns = area[kX].shifted(-offset[kX]);
    if (!coding_) {
      parcel.is_planar = true;
      return [&image, offset, columns, parcel](int64_t y, std::byte* row) {
        with_planes(parcel, row, [&](Samples to) { image.read(y - offset[kY], columns, to); });
      };
    }
    const Range inside = columns.clamped({0, coding_->columns});
    parcel = coded_parcel(*coding_, inside.shifted(offset[kX]), links_);
    return [&image, offset, inside, bytes = parcel.bands * size_of(parcel.type)](int64_t y,
                                                                                 std::byte* row) {
      std::copy_n(image.coded_row(y - offset[kY]) + inside.begin * bytes, inside.size() * bytes,
                  row);
    };
  }

  Bus::ForRow from_store(Range columns) const {
    return [this, columns](int64_t y, std::byte* row) {
      const Store& store = *device().store;
      const std::span values(reinterpret_cast<float*>(row), columns.size() * out().channels);
      if (const auto* input = std::get_if<graph::Input>(&stage().op)) {
        return store.pixels->read(store.offset_of(input->stored.value(), y, columns.begin),
                                  std::as_writable_bytes(values));
      }
      for (size_t c = 0; c < values.size(); ++c) values[c] = store.value_of(stage().op, c);
    };
  }

  int64_t end_row_ = 0;
  std::optional<Coding> coding_;
  DeviceMemory links_;
};

class KeepLayer : public Layer {
 public:
  using Layer::Layer;

  bool uses_host() const override { return true; }

  void begin_rectangle(Rect /*area*/) override {
    if (keep().kind == Kind::kSummary)
      partials_.assign(std::vector<Moments>(slots() * in().channels), device().stream);
  }

  void run(Rect area) override {
    const Rect share = stage().input_for(area);
    if (keep().kind == Kind::kSummary) {
      device().run(Summarise{in(), share, slots(), partials_.data<Moments>()},
                   {Range{0, 1}, Range{0, slots()}}, in().channels);
    }
    if (keep().kind != Kind::kPixels) return;
    const auto take = [this, columns = share[kX]](int64_t y, std::byte* row) {
      Store& store = *device().store;
      store.pixels->write(store.offset_of(keep().node, y, columns.begin),
                          {row, columns.size() * in().channels * sizeof(float)});
    };
    device().bus.download(share[kY], {.columns = share[kX], .bands = in().channels},
                          encoder(device(), in()), {[](Range) {}, take, [](Range) {}});
  }

  void end_rectangle() override {
    if (keep().kind != Kind::kSummary) return;
    std::vector<Moments> channels(in().channels);
    const auto partials = partials_.fetch<Moments>(slots() * in().channels, device().stream);
    for (size_t i = 0; i < partials.size(); ++i) channels[i % channels.size()].add(partials[i]);
    device().store->add_moments(keep().node, channels);
    partials_ = {};
  }

 private:
  using Kind = graph::Keep::Kind;

  const graph::Keep& keep() const { return std::get<graph::Keep>(stage().op); }
  // Enough threads to fill a GPU.
  int64_t slots() const {
    return std::clamp<int64_t>(65536 / in().channels, 1,
                               stage().input_size[kY] * stage().input_size[kX]);
  }

  DeviceMemory partials_;
};

}  // namespace

std::unique_ptr<Layer> make_entry(const LayerSpec& spec) {
  return std::make_unique<EntryLayer>(spec);
}
std::unique_ptr<Layer> make_keep(const LayerSpec& spec) {
  return std::make_unique<KeepLayer>(spec);
}

Outlet::Outlet(Device& device, PixelSink& sink, Rect area, Size offset)
    : device_(device), sink_(sink), area_(area), offset_(offset), coding_(sink.coding()) {
  if (!coding_) return;
  links_.assign(coding_->links, device.stream);
  device.tallies.assign(std::vector<Losses>(kTallies), device.stream);
}

void Outlet::send(Range rows) {
  const View& result = device_.rings.back().view;
  const Range columns = area_[kX].shifted(offset_[kX]);
  const Parcel parcel =
      coding_ ? coded_parcel(*coding_, columns, links_)
              : Parcel{.columns = columns, .bands = result.channels, .is_planar = true};
  const auto take = [this, parcel](int64_t y, std::byte* row) {
    y -= offset_[kY];
    if (!coding_)
      return with_planes(parcel, row, [&](Samples from) { sink_.write(y, area_[kX], from); });
    const int64_t bytes = parcel.bands * size_of(parcel.type);
    std::copy_n(row, area_[kX].size() * bytes, sink_.coded_row(y) + area_[kX].begin * bytes);
  };
  device_.bus.download(
      rows.within(area_[kY].shifted(offset_[kY])), parcel, encoder(device_, result),
      {[this](Range piece) { sink_.await(piece.end - offset_[kY]); }, take,
       [this](Range piece) { sink_.finished({piece.shifted(-offset_[kY]), area_[kX]}); }});
  device_.bus.end_step();
}

void Outlet::close() {
  device_.bus.drain();
  if (!coding_) return;
  for (const Losses& tally : device_.tallies.fetch<Losses>(kTallies, device_.stream))
    sink_.add_losses(tally);
}

}  // namespace flatout::stream::cuda
