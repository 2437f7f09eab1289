// The page's parts. Text from the data only ever becomes a text node, or is drawn on a canvas.

const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
// Told apart with any colour blindness.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c6d31", "#555555"];
const ALARM = "#d55e00";

const colour = (index) => COLOURS[index % COLOURS.length];
const rounded = (value) => Number(value.toPrecision(3)).toLocaleString("en");
const shortened = (text, most = 48) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const distinct = (values) => [...new Set(values)];

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function section(title, caption = "") {
  const made = add(main, "section");
  add(made, "h2", title);
  if (caption) add(made, "p", caption, "aside");
  return made;
}

function axis(title, more = {}) {
  return { title: { display: true, text: title }, ...more };
}

function draw(parent, type, chartData, options, height = 340) {
  const box = add(parent, "div", "", "chart");
  box.style.height = `${height}px`;
  return new Chart(add(box, "canvas"), {
    type,
    data: chartData,
    options: { animation: false, maintainAspectRatio: false, ...options },
  });
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return [...groups];
}
