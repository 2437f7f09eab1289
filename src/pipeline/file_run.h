#pragma once

#include "pipeline/model.h"

namespace flatout::pipeline {

// Targets that work on one image at a time, and what they keep from each for the next.
struct Station {
  std::vector<engines::Target> targets;
  int threads = 1;
  double memory_share = 1;

  std::mutex turn;
  std::shared_ptr<engines::Keepsakes> keepsakes = std::make_shared<engines::Keepsakes>();
  const graph::Network* kept_for = nullptr;
};

// What all the files of a job share.
class Workshop {
 public:
  // `reserved_bytes` are left for other files than the one that is being computed.
  Workshop(const Job& asked, bool has_many_files, double reserved_bytes)
      : job(asked), model(asked), is_for_many(has_many_files), reserved_bytes_(reserved_bytes) {}

  // What the engines and the files may take. What engines keep is theirs to count, so it is
  // measured only once.
  double free_bytes();
  void forecast(const std::string& sentence);

  const Job& job;
  Model model;
  bool is_for_many;

 private:
  double reserved_bytes_;
  std::once_flag measured_;
  std::once_flag forecast_;
};

struct FileTask {
  std::filesystem::path input;
  std::filesystem::path output;
  std::vector<std::filesystem::path> further_images;
};

// Every page of one file. Thread-safe: a small file is decoded and encoded while another has the
// station's turn.
records::RunRecord run_file(Workshop& workshop, Station& station, const FileTask& task,
                            const OnProgress& on_progress);

// An image that is no file. `open` is called again for each further pass over it.
records::RunRecord run_rows(Workshop& workshop, Station& station, const OpenImage& open,
                            image::Writer& writer);

// The most that a small file takes outside its turn.
inline constexpr double kSmallFileBytes = 48 * kMegabyte;

// Makes `total` hold for `part` too.
void add_to(records::RunRecord& total, const records::RunRecord& part);

}  // namespace flatout::pipeline
