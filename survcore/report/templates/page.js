// Connects the page's data to DataTables. Names only ever reach the page as text.
const $ = window.$;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function showRatio(value, row) {
  const width = row.ci_high - row.ci_low;
  const decimals = width > 0 && width < 0.1 ? Math.min(1 - Math.floor(Math.log10(width)), 9) : 2;
  if (value === null) return "–";
  if (value > 0 && value < 0.1) return value.toPrecision(decimals);
  return value < 100 ? value.toFixed(decimals) : String(Number(value.toPrecision(3)));
}

function showP(value) {
  if (value === null) return "–";
  if (value >= 0.001) return value.toPrecision(2);
  if (value < 1e-300) return "&lt;10<sup>−300</sup>";
  const [mantissa, exponent] = value.toExponential(1).split("e-");
  return `${mantissa}×10<sup>−${exponent}</sup>`;
}

const whole = (value) => (value === null ? "–" : value.toLocaleString("en"));

function mount(explorer, controls, noun, options) {
  const grid = element("table");
  explorer.querySelector(".mount").append(controls, grid);
  return $(grid).DataTable({
    deferRender: true, orderDescReverse: false, autoWidth: false, orderClasses: false,
    layout: { topStart: null, topEnd: null, bottomStart: "info", bottomEnd: { paging: { buttons: 5, firstLast: false } } },
    language: { info: `_START_ to _END_ of _TOTAL_ ${noun}s`, infoEmpty: `No ${noun}`, infoFiltered: "", zeroRecords: "Nothing matches." },
    ...options,
  });
}

// A table of plain columns.
function list(explorer, { listing, order }) {
  const columns = listing.map(({ title, numeric, cells }) => ({
    title,
    ...(numeric
      ? { type: "num", searchable: false, data: ({ at }, type) => (type === "display" ? whole(cells[at]) : (cells[at] ?? -1)) }
      : { type: "string", className: "text", data: ({ at }) => cells[at], render: $.fn.dataTable.render.text() }),
  }));
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const table = mount(explorer, element("div", { className: "controls" }, search), "row", {
    data: listing[0].cells.map((_, at) => ({ at })), columns,
    order: [[listing.findIndex(({ title }) => title === order), "desc"]],
  });
  search.addEventListener("input", () => table.search(search.value).draw());
  return () => {};
}

function explore(explorer) {
  const content = JSON.parse(explorer.querySelector("script").textContent);
  if (content.listing) return list(explorer, content);
  const endpoints = content.endpoints ?? []; // each with its name, label and category
  const oneModel = endpoints.length && content.fits.length === 1;
  const names = Object.keys(content.columns);
  const rows = content.columns.feature.map((_, at) => {
    const row = { at };
    for (const name of names) row[name] = content.columns[name][at];
    return row;
  });
  // Missing values sort last in the useful direction.
  const number = (title, key, show, rank = (row) => row[key]) => ({
    title, type: "num", searchable: false, orderSequence: ["asc", "desc"],
    data: (row, type) => (type === "display" ? show(row[key], row) : row[key] === null ? 1e308 : rank(row)),
  });
  const words = (title, text) => ({
    title, type: "string", className: "text", searchable: false, data: text, render: $.fn.dataTable.render.text(),
  });
  const interval = (value, row) =>
    value === null ? "–" : `${showRatio(value, row)} (${showRatio(row.ci_low, row)} to ${showRatio(row.ci_high, row)})`;
  const columns = [
    words("Feature", (row) => content.features[row.feature]),
    ...(content.symbols.length ? [words("Symbol", (row) => content.symbols[row.feature])] : []),
    ...(endpoints.length ? [words("Endpoint", (row) => endpoints[row.endpoint][1])] : []),
    ...(endpoints.some((each) => each[2]) ? [words("Category", (row) => endpoints[row.endpoint][2])] : []),
    ...(oneModel ? [] : [words(endpoints.length ? "Model" : "Model and cause", (row) => content.fits[row.fit])]),
    number(`${content.measure} (95% CI)`, "hr", interval),
    words("Per", (row) => (row.sd ? "SD" : "unit")),
    number("p", "p", showP, (row) => row.at),
    number("q", "q", showP),
    ...(content.columns.ph_p ? [number("PH p", "ph_p", showP)] : []),
    number("Samples", "n", whole),
    number("Events", "events", whole),
    words("Status", (row) => content.statuses[row.status]),
  ];

  const prompt = endpoints.length ? "Feature or disease" : "Search features";
  const search = element("input", { type: "search", placeholder: prompt, ariaLabel: prompt });
  const options = content.fits.map((fit, at) => new Option(fit, at));
  const fit = element("select", { ariaLabel: "Model and cause" }, new Option("Every model and cause", ""), ...options);
  const significant = element("input", { type: "checkbox" });
  const controls = element("div", { className: "controls" }, search, ...(oneModel ? [] : [fit]));
  if (!endpoints.length) controls.append(element("label", {}, significant, " q < 0.05"));
  const table = mount(explorer, controls, "fit", {
    data: rows, columns,
    order: [[columns.findIndex((column) => column.title === "p"), "asc"]],
    createdRow: (line, row) => line.classList.toggle("hit", row.q !== null && row.q < 0.05),
  });
  const labels = content.features.map((name, at) => `${name}\n${content.symbols[at] ?? ""}`.toLowerCase());
  const diseases = endpoints.map((texts) => texts.join("\n").toLowerCase());
  // In an atlas each word may be of the feature or of the endpoint, as in "IL6 stroke".
  const matches = (row, words) => words.every((word) => labels[row.feature].includes(word) || diseases[row.endpoint]?.includes(word));
  const filter = () => {
    const [text, model, only] = [search.value.trim().toLowerCase(), fit.value, significant.checked];
    const words = endpoints.length ? text.split(/\s+/) : [text];
    const passes = (row) =>
      matches(row, words) && (model === "" || row.fit === +model) && (!only || (row.q ?? 1) < 0.05);
    table.search((_, row) => passes(row)).draw();
  };
  controls.addEventListener("input", filter);
  return (name) => {
    [search.value, fit.value, significant.checked] = [name, "", false];
    filter();
    explorer.scrollIntoView({ block: "center" });
  };
}

// A table is built when it comes near the screen, so that a large page opens at once.
const finders = new Map();
const finder = (explorer) => finders.get(explorer) ?? finders.set(explorer, explore(explorer)).get(explorer);
const near = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => finder(entry.target)),
  { rootMargin: "400px" },
);
document.querySelectorAll(".explorer").forEach((explorer) => near.observe(explorer));

for (const plot of document.querySelectorAll("[data-points]")) {
  const [ring, tip] = [element("span", { className: "ring", hidden: true }), element("output", { hidden: true })];
  plot.append(ring, tip);
  let points, chosen;
  const point = (event) => {
    points ??= JSON.parse(plot.dataset.points);
    const box = plot.getBoundingClientRect();
    const away = ([x, y]) => Math.hypot(box.left + x * box.width - event.clientX, box.top + y * box.height - event.clientY);
    const nearest = points.reduce((best, each) => (away(each) < away(best) ? each : best));
    chosen = away(nearest) < 16 ? nearest : null;
    ring.hidden = tip.hidden = !chosen;
    if (!chosen) return;
    const [x, y, name, detail] = chosen;
    Object.assign(ring.style, { left: `${100 * x}%`, top: `${100 * y}%` });
    Object.assign(tip.style, { left: `${100 * x}%`, top: `${100 * y}%`, translate: `${-100 * x}% ${y < 0.5 ? "12px" : "calc(-100% - 12px)"}` });
    tip.replaceChildren(element("b", {}, name), element("small", {}, detail));
  };
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("pointerleave", (event) => (ring.hidden = tip.hidden = tip.hidden || event.pointerType === "mouse"));
  // A tap only names the point; a click also finds it in the table.
  plot.addEventListener("pointerup", (event) => {
    const explorer = plot.closest(".chapter").querySelector(".explorer");
    if (chosen && explorer && event.pointerType === "mouse" && event.button === 0) finder(explorer)(chosen[2]);
  });
}

let closed = [];
addEventListener("beforeprint", () => (closed = [...document.querySelectorAll("details:not([open])")]).forEach((fold) => (fold.open = true)));
addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)));
