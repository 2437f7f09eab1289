// A chart for each kind of result. Each draws nothing if the data has none of its kind.

const measured = data.results.filter((result) => result.items_per_second && !result.error);
const single = measured.filter((result) => !result.phase && !result.image);
const callMs = (result) => result.latency_ms?.p50 ?? (1e3 * result.batch) / result.items_per_second;

const TRAITS = {
  model: (value) => value.split("/").pop(),
  target: (value) => value,
  precision: (value) => value,
  options: (value) => value,
  threads: (value) => `${value} thread${value > 1 ? "s" : ""}`,
  streams: (value) => `${value} stream${value > 1 ? "s" : ""}`,
  batch: (value) => `batch ${value}`,
};

// Names a result by all that sets it apart from the others, but the trait that is plotted.
function namer(results, plotted = "") {
  const varies = (trait) => distinct(results.map((result) => result[trait])).length > 1;
  const traits = Object.keys(TRAITS).filter((trait) => trait !== plotted && (trait === "target" || varies(trait)));
  return (result) =>
    traits.flatMap((trait) => (result[trait] ? [TRAITS[trait](result[trait])] : [])).join(", ") || "measured";
}

// The lines of `valueOf` against one trait, with the best result at each of its values.
function lines(results, trait, valueOf, least) {
  return grouped(results, namer(results, trait))
    .map(([label, own]) => ({
      label: shortened(label),
      data: grouped(own, (result) => result[trait])
        .map(([x, same]) => ({ x, y: valueOf(same.sort((a, b) => b.items_per_second - a.items_per_second)[0]) }))
        .sort((a, b) => a.x - b.x),
    }))
    .filter((line) => line.data.length >= least)
    .slice(0, COLOURS.length)
    .map((line, index) => ({ ...line, showLine: true, borderColor: colour(index), backgroundColor: colour(index) }));
}

function batchChart() {
  const datasets = lines(single, "batch", callMs, 3);
  if (!datasets.length) return;
  const cliffs = data.findings.filter((finding) => finding.id === "batch-cliff").flatMap((finding) => finding.evidence.batches);
  const marks = datasets.flatMap((line) => line.data.filter((point) => cliffs.includes(point.x)));
  if (marks.length) {
    datasets.push({ label: "cliff", data: marks, pointRadius: 9, borderColor: ALARM, borderWidth: 2, backgroundColor: "transparent" });
  }
  const batches = datasets[0].data.map((point) => point.x);
  const type = !marks.length && batches.at(-1) > 50 * batches[0] ? "logarithmic" : "linear";
  draw(section("Latency against batch"), "scatter", { datasets }, {
    scales: { x: axis("batch", { type }), y: axis("ms a call", { type, beginAtZero: true }) },
  });
}

function threadChart() {
  const rate = (result) => result.items_per_second;
  const isAccelerator = (result) => (result.device_kind ? result.device_kind !== "cpu" : /gpu|npu|dla|cuda|nnapi|external/i.test(result.target));
  const datasets = lines(single.filter((result) => result.threads && !isAccelerator(result)), "threads", rate, 2);
  if (!datasets.length) return;
  const counts = datasets.flatMap((line) => line.data.map((point) => point.x));
  for (const [label, own] of grouped(single.filter(isAccelerator), (result) => result.target)) {
    const level = [Math.min(...counts), Math.max(...counts)].map((x) => ({ x, y: Math.max(...own.map(rate)) }));
    datasets.push({ label, data: level, showLine: true, pointRadius: 0, borderDash: [6, 4], borderColor: ALARM });
  }
  draw(section("Threads"), "scatter", { datasets }, {
    scales: { x: axis("threads", { ticks: { precision: 0 } }), y: axis("items a second", { beginAtZero: true }) },
  });
}

function bars(parent, labels, datasets, unit) {
  draw(parent, "bar", { labels: labels.map((label) => shortened(label)), datasets }, {
    indexAxis: "y",
    plugins: { legend: { display: datasets.length > 1 } },
    scales: { x: axis(unit, { beginAtZero: true }), y: { ticks: { autoSkip: false } } },
  }, 90 + labels.length * (10 + 18 * datasets.length));
}

function rankingChart() {
  const isSweep = lines(single, "batch", callMs, 3).length > 0;
  if (single.length < 2 || (isSweep && data.command === "explain")) return;
  const shown = single.slice(0, 12);
  const name = namer(shown);
  const isWrong = (result) => result.status === "wrong";
  bars(
    section("Throughput"),
    shown.map((result) => (data.command === "tune" ? `${result.settings} ×${result.batch}` : name(result)) + (isWrong(result) ? " (wrong outputs)" : "")),
    [{ data: shown.map((result) => result.items_per_second), backgroundColor: shown.map((result) => (isWrong(result) ? ALARM : colour(0))) }],
    "items a second",
  );
}

function sharingChart() {
  const shared = measured.filter((result) => result.phase);
  const hasDeadlines = shared.some((result) => result.deadline_ms);
  const names = distinct(shared.filter((result) => !hasDeadlines || result.latency_ms.p99).map((result) => result.workload));
  if (!names.length) return;
  const datasets = grouped(shared, (result) => result.phase).map(([label, own], index) => ({
    label,
    backgroundColor: colour(index),
    data: names.map((name) => own.find((result) => result.workload === name)).map((result) => (hasDeadlines ? result?.latency_ms.p99 : result?.items_per_second)),
  }));
  bars(section("Alone against together"), names, datasets, hasDeadlines ? "p99, ms" : "items a second");
}

function frontierChart() {
  if (!(data.frontier?.length > 1)) return;
  const point = (result) => ({ x: callMs(result), y: result.items_per_second, name: `${result.settings}, batch ${result.batch}` });
  const best = data.frontier.map((index) => data.results[index]).filter(Boolean).map(point).sort((a, b) => a.x - b.x);
  draw(section("The frontier", "No setting has both less latency and more throughput than these."), "scatter", {
    datasets: [
      { label: "frontier", data: best, showLine: true, pointRadius: 5, borderColor: colour(0), backgroundColor: colour(0) },
      { label: "others", data: single.map(point), backgroundColor: "#aab2bd" },
    ],
  }, {
    plugins: { tooltip: { callbacks: { label: (item) => item.raw.name } } },
    scales: { x: axis("ms a call", { type: "logarithmic" }), y: axis("items a second", { beginAtZero: true }) },
  });
}

function tileMap() {
  const images = data.results.filter((result) => result.image && !result.error);
  if (!images.length) return;
  const rate = (result) => result.image.megapixels_per_second;
  const area = ({ image }) => (image.tiling ? image.tiling.tile.width * image.tiling.tile.height : Infinity);
  const name = ({ image, target }) => `${image.tiling ? `${image.tiling.tile.width}x${image.tiling.tile.height}` : "streamed"} on ${target}`;
  const caveats = ({ estimated, fits }) => (estimated ? " (estimated)" : "") + (fits ? "" : " (over the memory)");
  const most = Math.max(...images.map(rate));
  const batches = distinct(images.map((result) => result.batch)).sort((a, b) => a - b);
  const table = add(section("Tile and batch", "Megapixels kept each second, over the whole image."), "table");
  const heading = add(table, "tr");
  for (const text of ["tile", ...batches.map((batch) => `batch ${batch}`)]) add(heading, "th", text);
  for (const [label, own] of grouped(images.sort((a, b) => area(a) - area(b) || 0), name)) {
    const row = add(table, "tr");
    add(row, "th", label);
    for (const batch of batches) {
      const result = own.find((each) => each.batch === batch);
      const cell = add(row, "td", result ? rounded(rate(result)) + caveats(result.image) : "");
      if (!result) continue;
      cell.style.background = `rgba(0, 114, 178, ${rate(result) / most})`;
      cell.style.color = rate(result) > 0.6 * most ? "#fff" : "";
    }
  }
}

function layerCharts() {
  const profiled = data.results.filter((result) => result.profile);
  const name = namer(profiled);
  for (const result of profiled) {
    const { layers } = result.profile;
    bars(
      section(`Slowest layers: ${name(result)}`),
      layers.map((layer) => `${layer.op} ${layer.name}`),
      [{ data: layers.map((layer) => layer.ms), backgroundColor: colour(0) }],
      "ms",
    );
  }
}
