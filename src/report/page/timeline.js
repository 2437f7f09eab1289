// Lanes of device work under the host's blocking calls, each split into waiting and copying.

// In the order of Sketch::Kind.
const BAR_KINDS = [
  ["kernel", COLOURS[0]],
  ["copy", COLOURS[2]],
  ["many short ones", COLOURS[4]],
  ["the rest of a call", "#aab2bd"],
  ["waiting", ALARM],
  ["copying", COLOURS[1]],
];
const CALL_KIND = 3;

// Of bars that start in one pixel, only the longest can be seen.
function visible(bars, [from, to]) {
  const longest = new Map();
  for (const bar of bars) {
    if (bar.x[1] < from || bar.x[0] > to) continue;
    const key = `${bar.y} ${Math.floor((2000 * (bar.x[0] - from)) / (to - from))}`;
    if (!(longest.get(key)?.ms > bar.ms)) longest.set(key, bar);
  }
  return [...longest.values()];
}

function timeline(sketches) {
  const lanes = sketches.flatMap((sketch) => sketch.lanes).filter((lane) => lane.bars.length);
  if (!lanes.length) return;
  const labels = lanes.map(({ name }, index) => (lanes.findIndex((lane) => lane.name === name) < index ? `${name} (${index})` : name));
  const origin = lanes.flatMap((lane) => lane.bars).reduce((least, [start]) => Math.min(least, start), Infinity);
  const bars = lanes.flatMap((lane, index) =>
    lane.bars.map(([start, length, kind, name]) => ({
      x: [(start - origin) / 1e6, (start - origin + length) / 1e6],
      y: labels[index],
      ms: length / 1e6,
      kind,
      name,
    })),
  );
  const whole = [0, bars.reduce((most, bar) => Math.max(most, bar.x[1]), 1e-6)];
  const kinds = distinct(bars.map((bar) => bar.kind)).sort();
  const parent = section("Timeline", "Scroll to zoom, and drag to move.");
  const buttons = add(parent, "p");
  const chart = draw(parent, "bar", {
    labels,
    datasets: kinds.map((kind) => ({
      label: BAR_KINDS[kind][0],
      backgroundColor: BAR_KINDS[kind][1],
      order: kind === 2 ? 1 : -kind,
      grouped: false,
      minBarLength: 1,
      inflateAmount: 0,
      data: [],
    })),
  }, {
    indexAxis: "y",
    plugins: { tooltip: { callbacks: { label: ({ raw, dataset }) => `${raw.name}, ${dataset.label}: ${rounded(raw.ms)} ms` } } },
    scales: { x: axis("ms", { ticks: { includeBounds: false } }), y: { ticks: { autoSkip: false } } },
  }, 110 + 34 * lanes.length);

  let view;
  function show(from, to) {
    const width = Math.min(Math.max(to - from, 1e-3), whole[1]);
    const start = Math.min(Math.max(from, 0), whole[1] - width);
    view = [start, start + width];
    kinds.forEach((kind, index) => {
      chart.data.datasets[index].data = visible(bars.filter((bar) => bar.kind === kind), view);
    });
    Object.assign(chart.options.scales.x, { min: view[0], max: view[1] });
    chart.update();
    chart.canvas.dataset.view = view.join();
  }
  const longest = bars.filter((bar) => bar.kind === CALL_KIND).sort((a, b) => b.ms - a.ms)[0];
  const showLongest = () => show(longest.x[0] - longest.ms, longest.x[1] + longest.ms);
  add(buttons, "button", "All").onclick = () => show(...whole);
  if (longest) add(buttons, "button", "The longest call").onclick = showLongest;
  chart.canvas.onwheel = (event) => {
    event.preventDefault();
    const at = chart.scales.x.getValueForPixel(event.offsetX);
    show(...view.map((end) => at + (end - at) * (event.deltaY > 0 ? 1.25 : 0.8)));
  };
  chart.canvas.onpointermove = (event) => {
    if (event.buttons) show(...view.map((end) => end - (event.movementX * (view[1] - view[0])) / chart.scales.x.width));
  };
  if (longest && data.findings.some((finding) => /cop|wait|sync/.test(finding.id))) showLongest();
  else show(...whole);
}
