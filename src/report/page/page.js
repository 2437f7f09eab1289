// The verdict, then the pictures that prove it, then everything else.

document.title = `flatout ${data.command}`;
add(main, "h1", document.title);
const findings = [...data.findings];
const leading = !data.verdict.trim() || data.command === "mix" ? findings.shift() : undefined;
add(main, "p", leading?.summary ?? data.verdict.trim().split("\n\n")[0], "verdict");
if (leading) add(main, "p", `${data.verdict} ${leading.advice}`);

for (const [, sketches] of grouped(data.sketches ?? [], (sketch) => sketch.clock)) timeline(sketches);
for (const chart of [tileMap, sharingChart, batchChart, threadChart, frontierChart, rankingChart, layerCharts]) chart();

for (const finding of findings) {
  const parent = section(finding.subject ? `${finding.id}: ${finding.subject}` : finding.id);
  add(parent, "p", finding.summary);
  add(parent, "p", finding.advice, "aside");
}
const all = section("All figures");
for (const note of data.notes) add(all, "p", note, "aside");
add(all, "pre", data.text);
document.body.dataset.drawn = "yes";
