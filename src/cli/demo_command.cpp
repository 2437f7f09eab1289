#include "cli/commands.h"
#include "cli/measuring.h"
#include "cli/output.h"
#include "commands/bench.h"
#include "commands/run.h"
#include "core/shared_library.h"

namespace flatout::cli {
namespace {

namespace fs = std::filesystem;

ExitStatus demonstrate(Front& front, const fs::path& folder) {
  const std::stop_token stop = front.stop_token("interrupted");
  const fs::path examples = own_library_folder().parent_path() / "share/flatout";
  create_directories(folder);
  OutputFile page(folder / "report.html");
  try {
    print(front,
          commands::run({.model = examples / "denoise.onnx",
                         .input = examples / "noisy.jpg",
                         .output = folder / "clean.png",
                         .stop = stop,
                         .is_guest = !front.owns_process()}),
          false);
    copy_file(examples / "noisy.jpg", folder / "noisy.jpg", fs::copy_options::skip_existing);
  } catch (const Error& error) {
    if (stop.stop_requested()) throw;
    front.say(fmt::format("note: the picture was not cleaned: {}", error.what()));
  }
  commands::BenchOptions options;
  options.models = {examples / "denoise.onnx"};
  options.budget_seconds = 3;
  options.profile = true;
  options.stop = stop;
  const records::BenchRecord record = with_progress(front, options, commands::bench);
  finish(record, nullptr);
  page.commit(report::to_page(record));
  front.print(report::verdict_of(record) + "The report is " +
              report::printable(page.path().string()) + '\n');
  return kDone;
}

}  // namespace

Command demo_command() {
  const auto folder = std::make_shared<fs::path>("flatout-demo");
  return {"demo",
          "Clean the example picture, measure its model, and write a report",
          "flatout demo",
          {value("--folder", "FOLDER", "Where the files go (default: flatout-demo)", *folder)},
          [folder](Front& front) { return demonstrate(front, *folder); }};
}

}  // namespace flatout::cli
