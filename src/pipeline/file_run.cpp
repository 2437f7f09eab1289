#include "pipeline/file_run.h"

#include "core/machine.h"
#include "core/spill.h"
#include "pipeline/page_run.h"

namespace flatout::pipeline {

namespace {

// A microscope's channels are the bands of one image if the model takes as many, or the user picks
// among them. Any other page is an image of its own.
std::vector<image::Selection> images_in(const image::Reader& reader, Workshop& workshop) {
  const Wishes& wishes = workshop.job.wishes;
  std::vector<image::Page> pages = reader.pages();
  pages.resize(std::max<size_t>(1, pages.size()));
  auto [count, stride] = reader.channel_pages();
  const bool joins = count > 1 && count <= std::ssize(pages) &&
                     std::ssize(pages) % (count * stride) == 0 && reader.info().bands == 1 &&
                     (!wishes.conventions.bands.empty() ||
                      workshop.model.network(count)->input_channels() == count);
  if (!joins) count = stride = 1;
  std::vector<image::Selection> images;
  for (int64_t i = 0; i < std::ssize(pages); ++i) {
    if (i / stride % count != 0) continue;
    image::Selection& selection = images.emplace_back(wishes.selection);
    selection.page = pages[i];
    for (int64_t c = 1; c < count; ++c) selection.further_bands.push_back(pages[i + c * stride]);
  }
  return images;
}

}  // namespace

double Workshop::free_bytes() {
  if (!job.is_guest)
    std::call_once(measured_, [&] { reserved_bytes_ += static_cast<double>(resident_bytes()); });
  return static_cast<double>(job.memory_bytes) * Budget::kPlannedShare - reserved_bytes_;
}

void Workshop::forecast(const std::string& sentence) {
  if (job.on_forecast && !sentence.empty()) std::call_once(forecast_, job.on_forecast, sentence);
}

void add_to(records::RunRecord& total, const records::RunRecord& part) {
  const double weight = part.input_pixels / (total.input_pixels += part.input_pixels);
  total.work_factor += weight * (part.work_factor - total.work_factor);
  total.clipped_fraction += weight * (part.clipped_fraction - total.clipped_fraction);
  total.exact = total.exact && part.exact;
  total.seam_error = std::max(total.seam_error, part.seam_error);
  total.verified_error = std::max(total.verified_error, part.verified_error);
}

records::RunRecord run_file(Workshop& workshop, Station& station, const FileTask& task,
                            const OnProgress& on_progress) {
  const Wishes& wishes = workshop.job.wishes;
  image::Encoding encoding = wishes.encoding;
  encoding.format = image::format_for(task.output);
  encoding.spill_folder = spill_folder(absolute(task.output).parent_path());
  auto reader = image::open_image(task.input, wishes.selection);
  const std::vector<image::Selection> pages = images_in(*reader, workshop);
  encoding.pages = std::ssize(pages);
  const std::vector<std::string> notes = reader->notes();

  OutputFile file(task.output);
  std::unique_lock turn(station.turn, std::defer_lock);
  records::RunRecord record;
  {
    const auto writer = image::open_writer(file, encoding);
    for (size_t page = 0; page < pages.size(); ++page) {
      const image::Selection& selection = pages[page];
      if (page > 0 || !selection.further_bands.empty())
        reader = image::open_image(task.input, selection);
      const records::RunRecord own = run_page(
          {workshop, station, turn, task, selection,
           [&] { return image::open_image(task.input, selection); }, &file, encoding, *writer,
           [&](double done) {
             if (on_progress)
               on_progress((static_cast<double>(page) + done) / static_cast<double>(pages.size()));
           }},
          std::exchange(reader, nullptr));
      if (page == 0) record = own;
      if (page > 0) add_to(record, own);
      if (record.notes.empty()) record.notes = own.notes;
    }
  }
  file.commit();
  record.pages = encoding.pages;
  if (!pages.front().further_bands.empty())
    record.notes.insert(record.notes.begin(), notes.begin(), notes.end());
  return record;
}

records::RunRecord run_rows(Workshop& workshop, Station& station, const OpenImage& open,
                            image::Writer& writer) {
  const FileTask names{"the image", "the result", workshop.job.wishes.further_images};
  const image::Encoding encoding{.spill_folder = spill_folder()};
  std::unique_lock turn(station.turn, std::defer_lock);
  return run_page({workshop,
                   station,
                   turn,
                   names,
                   {},
                   open,
                   nullptr,
                   encoding,
                   writer,
                   workshop.job.on_progress},
                  open());
}

}  // namespace flatout::pipeline
