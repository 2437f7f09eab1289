#include "measure/tool.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <cmath>
#include <map>

#include "core/clock.h"
#include "core/environment.h"
#include "core/output_file.h"
#include "core/text_file.h"
#include "evidence/files.h"
#include "measure/program.h"

namespace flatout::measure {
namespace {

namespace fs = std::filesystem;
namespace tools = engines::tools;

// Versions differ in their flags, and each lists its own.
const std::string& help_of(const std::string& program, const Limits& limits) {
  static std::map<std::string, std::string> known;
  if (!known.contains(program)) {
    Program asked({program, "--help"}, {INT64_MAX, {}, limits.stop});
    asked.finish(60, "");
    known[program] = asked.output();
  }
  return known[program];
}

fs::path cache_folder() {
  const auto home = environment("HOME");
  const auto base = environment("XDG_CACHE_HOME");
  if (!base && !home)
    throw Error("there is no HOME in which to keep built engines; set XDG_CACHE_HOME");
  const fs::path folder = (base ? fs::path(*base) : fs::path(*home) / ".cache") / "flatout/engines";
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure)
    throw Error("{}: cannot keep built engines there: {}", folder.string(), failure.message());
  return folder;
}

std::optional<records::Run> last_run_in(const std::string& log) {
  const std::vector<records::Run> runs = evidence::read_tool_output(log);
  return runs.empty() ? std::nullopt : std::optional(runs.back());
}

}  // namespace

Tool::Tool(const Workload& workload, const engines::Target& target, int64_t batch, Limits limits)
    : limits_(std::move(limits)), program_(tools::locate(target.engine)) {
  const engines::Setup setup{workload.model(), target, workload.inputs().shapes().at(batch)};
  job_ = tools::job_for(setup);
  job_.help = help_of(program_, limits_);
  const graph::ModelFile& model = setup.model;
  if (!target.option("file") && graph::overrides_fixed_sizes(model, setup.shapes)) {
    if (const auto bytes =
            graph::adapt(model, setup.shapes, {.self_contained = !model.weight_files.empty()})) {
      job_.file = scratch_.emplace().path() / fs::path(model.path).filename();
      job_.shapes.clear();
      OutputFile(job_.file).commit(*bytes);
    }
  }
  if (target.engine == "trtexec" && !job_.is_built) use_built_engine();
}

std::vector<std::string> Tool::command_for(int seconds) const {
  tools::Job job = job_;
  job.seconds = seconds;
  std::vector<std::string> command = tools::arguments_for(job);
  command.insert(command.begin(), program_);
  return command;
}

// An engine is good for one model, shape, precision and device, and one TensorRT on one machine.
// The log of its build is kept too, since only that tells where its layers run.
void Tool::use_built_engine() {
  tools::Job key = job_;
  key.file = graph::digest_of(job_.file);
  key.target.options.erase("streams");
  key.target.options.erase("graph");
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const size_t hash = std::hash<std::string>()(
      fmt::format("{} {} {} {}", fmt::join(tools::arguments_for(key), " "), job_.help, host.data(),
                  fs::last_write_time(program_).time_since_epoch().count()));
  const fs::path stem = cache_folder() / fmt::format("{:016x}", hash);
  const std::string engine = stem.string() + ".engine";
  const std::string log = stem.string() + ".log";
  if (!fs::exists(engine) || !fs::exists(log)) {
    const ScratchFolder folder;
    const fs::path built = folder.path() / "built.engine";
    std::vector<std::string> command = command_for(0);
    command.push_back("--saveEngine=" + built.string());
    const Outcome outcome = run(command, 0);
    const File file = File::open_input(built);
    OutputFile(engine).commit(file.read_at(0, file.size()));
    OutputFile(log).commit(outcome.log);
  }
  build_ = last_run_in(read_text_file(log, INT64_MAX));
  job_.file = engine;
  job_.is_built = true;
}

Tool::Outcome Tool::run(const std::vector<std::string>& command, int seconds) const {
  Program program(command, limits_);
  const Program::Ending ending = program.finish(seconds + patience_seconds(job_.target));
  const std::string log = program.output();
  const auto run = last_run_in(log);
  if (ending.wait_status != 0)
    throw program.failure(ending, run && run->result.error != "it failed" ? run->result.error : "");
  if (!run || !run->result.is_measured()) throw Error("{} printed no timings", job_.target.engine);
  const std::string_view ran_on = run->result.target;
  const bool missed_dla =
      job_.target.device.starts_with("dla") && ran_on == "trtexec:gpu" && run->has_placement;
  if (!run->missed_device.empty() || missed_dla ||
      (job_.target.device != "cpu" && ran_on.ends_with(":cpu")))
    throw Error("it never used {}: every layer ran on {}", job_.target.device, ran_on);
  return {*run, log, ending.seconds, ending.peak_rss_bytes};
}

records::Block Tool::run_block(double seconds, records::Result& result) {
  const int whole = std::max(1, static_cast<int>(std::lround(seconds)));
  records::Block block{.start_seconds = now_seconds()};
  const Outcome outcome = run(command_for(whole), whole);
  const records::Result& read = outcome.run.result;
  // An engine that came built has a batch of its own.
  if (job_.is_built && !build_ && job_.shapes.empty()) result.batch = read.batch;
  block.calls = read.calls;
  block.items = read.calls * static_cast<double>(result.batch);
  block.seconds = read.calls * static_cast<double>(read.batch) / read.items_per_second.value;
  block.median_seconds = read.p50_seconds.value_or(block.seconds / block.calls * result.streams);
  block.wall_seconds = now_seconds() - block.start_seconds;
  start_seconds_ = std::max(0.0, outcome.seconds - whole);

  result.placement = (build_ ? build_->result : read).placement;
  if (result.placement.device.empty()) result.placement.device = upper_case(job_.target.device);
  if (result.placement.precision.empty()) result.placement.precision = "unknown";
  if (job_.target.device == "cpu")
    result.placement.threads = job_.target.threads().value_or(read.placement.threads);
  result.compile_seconds = read.load_seconds;
  result.first_call_seconds = read.first_call_seconds;
  result.copies = read.copies;
  result.peak_rss_bytes = std::max(result.peak_rss_bytes, outcome.peak_rss_bytes);
  return block;
}

void Tool::keep_busy(const std::stop_token& stop) {
  constexpr int kHour = 3600;
  Program(command_for(kHour), limits_).run_until(stop);
}

}  // namespace flatout::measure
