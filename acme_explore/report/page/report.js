// Draws the page's charts with plotly.js, sorts its tables, and saves both as CSV.
// Names come from users. They reach the page only through `textContent`, plotly.js only through
// `plotText`, and a CSV file only through `csvField`.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const colours = new Map(data.colours);
const DASHES = [[7, 4], [2, 3], [9, 3, 2, 3]]; // Of a run's first, second and third reference.
const SMALL_DOTS_FROM = 60; // Points on a line.
const SMALL_NUMBER = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const LARGE_NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const EARLY_LINES = 200; // Charts with this many lines in all are drawn before they are in view.
const LONG_TEXT = 14; // A cell with more characters wraps.
const PRINTED_SIZE = { width: 315, height: 180 }; // Two such charts fit across A4 or Letter.
const POINTING_REACH = 60; // How far above or below a line the pointer may be, in pixels.
const root = document.documentElement;

function element(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function themeColour(name) {
  return getComputedStyle(root).getPropertyValue(`--${name}`).trim();
}

// CSV

function csvField(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet would run text that begins like a formula.
  const text = /^(\s*[=+\-@]|[\t\r\n])/.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

function saveCsv(title, rows) {
  const text = rows.map((row) => `${row.map(csvField).join(",")}\r\n`).join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv;charset=utf-8" }));
  link.download = `${(title.toLowerCase().match(/[a-z0-9]+/g) ?? []).join("-").slice(-100)}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

// Tables

function cellValue(cell) {
  const number = Number(cell.dataset.value);
  // A seed can have more digits than a JavaScript number holds.
  const isExact = Number.isFinite(number) && !/^\d{16,}$/.test(cell.dataset.value);
  return isExact ? number : cell.textContent;
}

// Numbers come first and empty cells last, in either direction.
function sortRows(table, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const rank = (value) => (typeof value === "number" ? 0 : value ? 1 : 2);
  const collator = new Intl.Collator("en", { numeric: true });
  const rows = [...table.tBodies[0].rows].sort((...pair) => {
    const [a, b] = pair.map((row) => cellValue(row.cells[heading.cellIndex]));
    return rank(a) - rank(b) || sign * (rank(a) ? collator.compare(a, b) : a - b);
  });
  table.tBodies[0].append(...rows);
}

function tableRows(table) {
  const [headings, ...rows] = [...table.rows].map((row) => [...row.cells]);
  const hasError = headings.map((_, column) => rows.some((row) => row[column].dataset.error));
  const fields = (cells, error) =>
    cells.flatMap((cell, column) => [cellValue(cell), ...(hasError[column] ? [error(cell)] : [])]);
  return [
    fields(headings, (cell) => `${cell.textContent}, standard error`),
    ...rows.map((row) => fields(row, (cell) => cell.dataset.error && Number(cell.dataset.error))),
  ];
}

function setUpTable(holder) {
  const table = holder.querySelector("table");
  for (const heading of table.tHead.rows[0].cells) {
    heading.addEventListener("click", () => sortRows(table, heading));
    for (const row of table.tBodies[0].rows) {
      const cell = row.cells[heading.cellIndex];
      cell.className = heading.className || (cell.textContent.length > LONG_TEXT ? "long" : "");
      cell.dataset.heading = heading.textContent;
    }
  }
  const first = table.rows[0].cells[0];
  const measure = () => table.style.setProperty("--first-column", `${first.offsetWidth}px`);
  new ResizeObserver(measure).observe(first);
  const names = [holder.closest("section").querySelector("h2"), holder.querySelector("summary")];
  const title = names.map((name) => name.textContent).join(" ");
  holder.querySelector(".save").addEventListener("click", () => saveCsv(title, tableRows(table)));
}

// Traces

// plotly.js reads tags and entities in any text that it shows.
function plotText(text) {
  const escaped = (part) => part.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  return (text.match(/.{1,36}/gsu) ?? []).slice(0, 6).map(escaped).join("<br>");
}

function readable(value) {
  if (value === null) return "not finite";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e9)) return value.toExponential(3);
  return (size < 100 ? SMALL_NUMBER : LARGE_NUMBER).format(value);
}

function hoverText(line, index) {
  const parts = [readable(line.values[index])];
  if (line.runs > 1) {
    const [low, high, present] = [line.low[index], line.high[index], line.present[index]];
    const guessed = present - line.measured[index];
    if (low < high) parts.push(`95 % interval: ${readable(low)} to ${readable(high)}`);
    parts.push(`${present} of ${line.runs} runs${guessed ? `, ${guessed} interpolated` : ""}`);
  }
  return parts.join("<br>");
}

function lineName(line) {
  return line.is_reference || line.run === undefined ? line.label : data.runs[line.run];
}

function traces(chart, line, { colour, dash }, bandOpacity) {
  const x = data.steps[line.steps];
  const shape = chart.shape === "steps" ? "hv" : "linear";
  const stroke = { color: colour, shape, width: line.runs ? 2 : dash ? 1 : 1.4 };
  const hasDots = chart.shape === "line" && !dash && (line.runs || x.length < SMALL_DOTS_FROM);
  const dot = x.length < SMALL_DOTS_FROM ? 6 : 3;
  const main = {
    x,
    y: line.values,
    name: plotText(lineName(line)),
    text: x.map((_, index) => hoverText(line, index)),
    hovertemplate: "<b>%{fullData.name}</b><br>step %{x:,}: %{text}<extra></extra>",
    mode: chart.shape === "points" ? "markers" : hasDots ? "lines+markers" : "lines",
    line: { ...stroke, dash: dash?.length ? dash.map((length) => `${length}px`).join() : "solid" },
    marker: { color: colour, size: 4, opacity: hasDots ? 1 : 0.55, line: { width: 0 } },
    cliponaxis: false,
  };
  if (!line.runs) return [main];
  main.marker.size = x.map((_, index) => (line.measured[index] === line.present[index] ? dot : 0));
  const silent = { mode: "lines", hoverinfo: "skip" };
  const under = [];
  if (line.low.some((low, index) => low < line.high[index])) {
    const around = (out, back) => [...out, ...back.slice().reverse()];
    const outline = { x: around(x, x), y: around(line.high, line.low), line: { width: 0 } };
    under.push({ ...silent, ...outline, fill: "toself", fillcolor: colour, opacity: bandOpacity });
  }
  if (line.present.some((count) => count < line.runs)) {
    const y = line.values.map((value, index) => (line.present[index] === line.runs ? value : null));
    under.push({ ...silent, x, y, line: stroke });
    main.line.dash = "dot";
    main.marker.opacity = line.present.map((count) => (count < line.runs ? 0.45 : 1));
  }
  return [...under, main];
}

// `lines` includes the hidden ones, so that hiding one never changes the kind of an axis.
function layout(chart, lines, revision) {
  const [text, muted, rule, card] = ["text", "muted", "rule", "card"].map(themeColour);
  const axis = { gridcolor: rule, zeroline: false, automargin: true, ticklabelstandoff: 4 };
  const yaxis = { ...axis, exponentformat: "e", minexponent: 4, separatethousands: true, nticks: 6 };
  if (chart.scale === "fraction") Object.assign(yaxis, { range: [-0.04, 1.04], nticks: 7 });
  const values = lines.flatMap((line) => line.values).filter((value) => value !== null);
  const sorted = Float64Array.from(values).sort();
  const ratio = sorted.at(-1) / sorted[0];
  // A logarithmic axis would hide a zero, and is hard to read over a narrow range.
  if (chart.scale === "log" && sorted[0] > 0 && ratio > 20) {
    Object.assign(yaxis, { type: "log", tickformat: "~g", dtick: Math.ceil(Math.log10(ratio) / 6) });
  }
  const title = { text: chart.x_title, font: { size: 11 }, standoff: 6 };
  return {
    uirevision: revision, // A zoom lasts until this changes.
    ...(root.classList.contains("printing") && PRINTED_SIZE),
    margin: { l: 40, r: 10, t: 10, b: 40 },
    font: { family: "system-ui, sans-serif", size: 11, color: muted },
    paper_bgcolor: card,
    plot_bgcolor: card,
    showlegend: false,
    hovermode: "closest",
    hoverdistance: POINTING_REACH,
    hoverlabel: { bgcolor: card, bordercolor: muted, align: "left", font: { color: text } },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // A finger scrolls the page.
    xaxis: { ...axis, rangemode: "tozero", title },
    yaxis,
  };
}

// plotly.js looks only for points near the pointer. This finds the line that passes nearest to it,
// and shows that line's nearest point. It returns false if it did, which stops plotly.js's search.
function pointAtLine(plot, event) {
  const box = plot.querySelector(".nsewdrag").getBoundingClientRect();
  const [[left, right], [low, high]] = [plot.layout.xaxis.range, plot.layout.yaxis.range];
  const step = left + ((event.clientX - box.left) / box.width) * (right - left);
  const scaled = plot.layout.yaxis.type === "log" ? Math.log10 : (value) => value;
  let [found, least] = [null, POINTING_REACH];
  plot.data.forEach(({ x, y, name, mode, line }, curveNumber) => {
    const next = x.findIndex((each) => each >= step);
    if (!name || mode === "markers" || next < 1 || y[next] === null || y[next - 1] === null) return;
    const share = line.shape === "hv" ? 0 : (step - x[next - 1]) / (x[next] - x[next - 1]);
    const value = scaled(y[next - 1]) * (1 - share) + scaled(y[next]) * share;
    const distance = Math.abs(box.bottom - ((value - low) / (high - low)) * box.height - event.clientY);
    if (distance > least) return;
    [found, least] = [{ curveNumber, pointNumber: share < 0.5 ? next - 1 : next }, distance];
  });
  if (found) Plotly.Fx.hover(plot, [found]);
  return !found;
}

function chartRows(chart, lines) {
  const points = (line, fields) =>
    data.steps[line.steps].map((step, index) => fields(step, line.values[index], index));
  if (!lines.some((line) => line.runs)) {
    const rows = lines.flatMap((line) => {
      const quantity = line.is_reference ? line.label : chart.quantity;
      return points(line, (step, value) => [data.runs[line.run], quantity, step, value]);
    });
    return [["run", "quantity", chart.x_title, "value"], ...rows];
  }
  const rows = lines.flatMap((line) =>
    points(line, (step, value, index) => {
      const [low, high, present] = [line.low[index], line.high[index], line.present[index]];
      return [line.label, step, value, low, high, present, present - line.measured[index]];
    }),
  );
  return [["method", chart.x_title, chart.quantity, "low", "high", "runs", "interpolated runs"], ...rows];
}

// Drawing takes a while, so charts in view come first, and the others follow one at a time.

const stale = new Map(); // By plot: the function that draws it, and its number of lines.
const inView = new Set();
let [timer, earlyLines] = [null, 0];
const viewObserver = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) inView.add(target);
      else inView.delete(target);
    }
    drawSoon();
  },
  { rootMargin: "300px" },
);

function drawSoon() {
  document.body.ariaBusy = "true";
  timer ??= setTimeout(() => {
    timer = null;
    const plots = [...stale.keys()];
    const plot = plots.find((each) => inView.has(each)) ?? (earlyLines < EARLY_LINES && plots[0]);
    if (!plot) return void (document.body.ariaBusy = "false");
    earlyLines += stale.get(plot).count;
    drawSoon();
    drawNow(plot);
  });
}

function drawNow(plot) {
  const { draw } = stale.get(plot);
  stale.delete(plot);
  draw();
  plot.classList.remove("stale");
}

// Sections

function legendEntry(legend, text, { colour, dash }, isShown, toggle) {
  const button = element("button", legend, { ariaPressed: isShown, title: "Hide or show" });
  button.innerHTML = '<svg width="22" height="6"><path d="M0 3h22"/></svg>';
  const stroke = { stroke: colour, strokeWidth: dash ? 1.5 : 3, strokeDasharray: dash?.join() ?? "" };
  Object.assign(button.querySelector("path").style, stroke);
  element("span", button, { textContent: text });
  button.addEventListener("click", () => {
    button.ariaPressed = button.ariaPressed !== "true";
    toggle();
  });
}

// Returns functions that show the section's charts for a set of runs, and that draw them again.
function setUpSection(section, charts) {
  const hidden = new Set();
  let revision = 0;
  const grid = section.querySelector(".charts");
  grid.classList.toggle("pairs", [1, 2, 4].includes(charts.length));
  const cards = charts.map((chart) => {
    const figure = element("figure", grid, { className: "chart" });
    const header = element("header", figure);
    element("h3", header, { textContent: chart.title });
    const save = element("button", header, { className: "save", textContent: "Save as CSV" });
    const plot = element("div", figure, { className: "plot" });
    const legend = element("div", figure, { className: "legend" });
    const card = { chart, figure, plot, legend, caption: element("figcaption", figure), lines: [] };
    const title = `${section.querySelector("h2").textContent} ${chart.title}`;
    save.addEventListener("click", () => saveCsv(title, chartRows(chart, card.lines)));
    viewObserver.observe(plot);
    return card;
  });

  function look(card, line) {
    if (!line.is_reference) return { colour: colours.get(line.label) };
    const number = card.lines.filter((each) => each.is_reference).indexOf(line);
    const isDense = line.values.length > 200; // Dashes would only blur such a line.
    return { colour: themeColour("muted"), dash: isDense ? [] : DASHES[number] };
  }

  function redraw(card) {
    const lines = card.lines.filter((line) => !hidden.has(line.label));
    const draw = () => {
      lines.sort((a, b) => !a.is_reference - !b.is_reference); // References lie underneath.
      const opacity = Math.min(0.16, 0.5 / lines.length); // Bands lie over one another.
      const all = lines.flatMap((line) => traces(card.chart, line, look(card, line), opacity));
      const options = { displayModeBar: false, responsive: true, showTips: false };
      const isNew = !card.plot.data;
      Plotly.react(card.plot, all, layout(card.chart, card.lines, revision), options);
      if (isNew) card.plot.on("plotly_beforehover", (event) => pointAtLine(card.plot, event));
    };
    card.plot.classList.add("stale");
    if (card.lines.length) stale.set(card.plot, { draw, count: lines.length });
    else stale.delete(card.plot);
    drawSoon();
  }

  function addEntry(legend, card, line, text) {
    legendEntry(legend, text, look(card, line), !hidden.has(line.label), () => {
      if (!hidden.delete(line.label)) hidden.add(line.label);
      cards.filter((each) => each.lines.some(({ label }) => label === line.label)).forEach(redraw);
    });
  }

  function show(runs) {
    const legend = section.querySelector(".legend");
    const labels = new Set();
    legend.replaceChildren();
    hidden.clear();
    revision += 1;
    for (const card of cards) {
      const isChosen = (line) => runs.has(line.run) && (runs.size === 1 || !line.is_reference);
      card.lines = card.chart.lines.filter((line) => line.runs || isChosen(line));
      card.figure.hidden = !card.lines.length;
      card.legend.replaceChildren();
      for (const line of card.lines) {
        if (line.is_reference) addEntry(card.legend, card, line, line.label);
        else if (!labels.has(line.label)) addEntry(legend, card, line, line.label + (line.note ?? ""));
        labels.add(line.label);
      }
      const isThinned = card.lines.some((line) => line.logged > line.values.length);
      const note = " Only the lowest and the highest point of each stretch are kept.";
      card.caption.textContent = card.chart.caption + (isThinned ? note : "");
      redraw(card);
    }
    if (!labels.size && !section.querySelector(".note")) legend.textContent = "Nothing was logged yet.";
  }

  return { show, redraw: () => cards.forEach(redraw) };
}

const chooser = document.querySelector("#chooser select");
const sections = Object.entries(data.charts).map(([id, charts]) => ({
  followsChooser: id === "diagnosis" || id === "health",
  ...setUpSection(document.getElementById(id), charts),
}));

function show(shown) {
  earlyLines = 0;
  const runs = new Set(chooser.value.split(",").map(Number));
  for (const section of shown) section.show(runs);
}

function choose(value) {
  chooser.value = value;
  history.replaceState({ chosen: chooser.selectedOptions[0].text }, ""); // For Back and reloading.
  show(sections.filter((section) => section.followsChooser));
}

for (const { name, runs } of data.tasks) {
  const group = element("optgroup", chooser, { label: name });
  if (runs.length > 1) group.append(new Option(`all ${runs.length} runs on ${name}`, runs.join()));
  for (const run of runs) group.append(new Option(data.runs[run], run));
}
chooser.value = [...chooser.options].find(({ text }) => text === history.state?.chosen)?.value ?? data.first;
chooser.addEventListener("change", () => choose(chooser.value));
for (const link of document.querySelectorAll("a[data-run]")) {
  link.addEventListener("click", () => choose(link.dataset.run));
}
// In a notebook's frame, a link to a part of the page would load the notebook's own address.
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}
for (const log of document.querySelectorAll(".log")) {
  const showEnd = () => (log.scrollTop = log.scrollHeight);
  log.parentElement.addEventListener("toggle", showEnd);
  showEnd();
}
document.querySelectorAll(".table").forEach(setUpTable);
const redrawAll = () => sections.forEach((section) => section.redraw());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawAll);
// Paper needs every chart at once, in light colours and at its own width.
addEventListener("beforeprint", () => {
  root.classList.add("printing");
  redrawAll();
  [...stale.keys()].forEach(drawNow);
});
addEventListener("afterprint", () => {
  root.classList.remove("printing");
  redrawAll();
});
show(sections);
