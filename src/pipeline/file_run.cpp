#include "pipeline/file_run.h"

#include "core/machine.h"
#include "core/spill.h"
#include "pipeline/page_run.h"

namespace flatout::pipeline {

double Workshop::free_bytes() {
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
  std::vector<image::Page> pages = reader->pages();
  pages.resize(std::max<size_t>(1, pages.size()));
  encoding.pages = std::ssize(pages);

  OutputFile file(task.output);
  std::unique_lock turn(station.turn, std::defer_lock);
  records::RunRecord record;
  {
    const auto writer = image::open_writer(file, encoding);
    for (size_t page = 0; page < pages.size(); ++page) {
      image::Selection selection = wishes.selection;
      selection.page = pages[page];
      if (page > 0) reader = image::open_image(task.input, selection);
      const records::RunRecord own = run_page(
          {workshop, station, turn, task, selection, file, encoding, *writer,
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
  return record;
}

}  // namespace flatout::pipeline
