// Starts the tables, and lets points and rows open their feature. It runs after the page's other scripts.

// A table is built when it comes near the screen, so that a large page opens at once.
const near = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => finder(entry.target)),
  { rootMargin: "400px" },
);
document.querySelectorAll(".explorer").forEach((explorer) => near.observe(explorer));

// From the results of the chapter that holds `origin`. What they cannot open is searched for.
function openNamed(origin, name, endpoint) {
  const explorer = origin.closest(".chapter").querySelector(".explorer");
  const results = explorer && resultsOf(explorer);
  if (!results?.rows) return;
  const isNamed = (row) => results.features[row.feature] === name || results.label(row.feature) === name;
  const row = results.rows.find((each) => isNamed(each) && (!endpoint || results.endpoints[each.endpoint].name === endpoint));
  if (row) openFeature(results, row);
  else finder(explorer)(name);
}

for (const line of document.querySelectorAll("tr[data-feature]")) {
  makeOpener(line, line.querySelector("th > span"), () => openNamed(line, line.dataset.feature, line.dataset.endpoint));
}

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
  plot.addEventListener("click", () => chosen && openNamed(plot, chosen[2]));
}

let closed = [];
addEventListener("beforeprint", () => (closed = [...document.querySelectorAll("details:not([open])")]).forEach((fold) => (fold.open = true)));
addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)));
