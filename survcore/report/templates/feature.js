// One feature's view: its ratios, its checks in words, and its incidence by level. It draws from aggregates only.
const LEVEL_PENS = [["#56B4E9", "7 3"], ["#E69F00", "8 3 2 3"], ["#222222", "none"]];
const MOST_ELSEWHERE = 30;

function drawn(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function plainTable(caption, header, lines, labels) {
  const cell = (tag) => (content, at) => element(tag, { className: at < labels ? "text" : "" }, ...[content].flat());
  const head = element("thead", {}, element("tr", {}, ...header.map(cell("th"))));
  const body = element("tbody", {}, ...lines.map((line) => element("tr", {}, ...line.map(cell("td")))));
  return element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, element("caption", {}, caption), head, body));
}

function ratioCell(row, results) {
  if (row.hr === null) return [results.statuses[row.status]];
  return [element(isHit(row) ? "b" : "span", {}, showInterval(row.hr, row)), ...(row.mirrors ? [" ‡"] : [])];
}

function ratioTable(results, rows, say) {
  const lines = rows.map((row) => [
    [results.fits[row.fit], element("small", {}, say("events", { events: whole(row.events), n: whole(row.n) }))],
    [...ratioCell(row, results), element("small", {}, ["p", "q"].filter((key) => row[key] !== null).map((key) => `${key}\u00a0${showP(row[key])}`).join(" · "))],
  ]);
  const unit = (rows[0].carriers != null && results.carried) || say("per_unit");
  const step = results.columns.sd ? (rows[0].sd ? say("per_sd") : unit) : "";
  return plainTable("", ["Model and cause", `${results.measure} ${step} (95% CI)`], lines, 1);
}

// Each check is a verdict and a sentence.
function checksOf(results, rows, say) {
  const fitsOf = (chosen) => ({ fits: chosen.map((row) => results.fits[row.fit]).join("; ") });
  const status = (name) => rows.filter((row) => results.statuses[row.status] === name);
  const tested = rows.filter((row) => row.ph_p != null);
  const changing = tested.filter((row) => row.ph_p < CHANGING_LEVEL);
  const failed = rows.filter((row) => row.hr === null);
  const carried = rows.find((row) => row.carriers != null && results.interest[row.fit]);
  const notes = new Set(rows.map((row) => results.notes[row.note]).filter(Boolean));
  const where = (chosen, verdict, key) => (chosen.length ? [[verdict, say(key, fitsOf(chosen))]] : []);
  const hits = rows.filter(isHit);
  const checks = [
    ...(hits.length ? where(hits, "pass", "hit") : [["caution", say("chance")]]),
    ...where(rows.filter((row) => row.mirrors), "caution", "mirrors"),
    ...where(changing, "caution", "changing"),
    ...where(changing.length ? [] : tested, "pass", "constant"),
    ...where(status("firth"), "caution", "firth"),
    ...where(status("approximate"), "caution", "approximate"),
    ...where(failed, "caution", "failed"),
    ...[...notes].map((note) => ["caution", note]),
  ];
  if (carried) {
    const counts = { carriers: whole(carried.carriers), events: whole(carried.carrier_events) };
    checks.push(carried.carrier_events < 10 ? ["caution", say("few_carriers", counts)] : ["pass", say("carriers", counts)]);
  }
  return checks.map(([verdict, text]) =>
    element("p", { className: "check" }, element("span", { className: `verdict ${verdict}` }, verdict), " ", element("span", {}, text)),
  );
}

// A curve comes as its rises since the last known time, in units of its last digit, and ends where few are followed.
function curvePoints(rises, times, digits) {
  let height = 0;
  return rises.flatMap((rise, at) => (rise === null ? [] : [[times[at], (height += rise) / 10 ** digits]]));
}

function incidencePlot(curves, levels, cause, name, say) {
  const [width, left, right, top, bottom, line] = [360, 62, 340, 8, 190, 15];
  const points = levels.map((level) => level.points[cause]);
  // One scale for all the causes lets the plots be compared.
  const highest = Math.max(0.001, ...levels.flatMap((level) => level.points.flat().map(([, share]) => share)));
  const rise = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(highest / 5))).find((each) => each >= highest / 5);
  const steps = Math.ceil(highest / rise);
  const begin = curves.times[0];
  const end = Math.max(curves.ticks[1] ?? begin, ...levels.flatMap((level) => level.points.flat().map(([time]) => time)));
  const x = (time) => left + ((right - left) * (time - begin)) / (end - begin || 1);
  const y = (share) => bottom - ((bottom - top) * share) / (steps * rise);
  const text = (across, down, words, anchor = "middle") => drawn("text", { x: across, y: down, "text-anchor": anchor }, words);
  const percent = (share, digits) => `${Number((100 * share).toPrecision(digits))}%`;
  const pens = levels.length === 3 ? LEVEL_PENS : [LEVEL_PENS[0], LEVEL_PENS[2]].slice(-levels.length);
  const stroke = (at, d) => drawn("path", { d, fill: "none", stroke: pens[at][0], "stroke-dasharray": pens[at][1], "stroke-width": 2 });

  const marks = [];
  for (let step = 0; step <= steps; step++) {
    marks.push(drawn("path", { d: `M${left} ${y(step * rise)}H${right}`, stroke: step ? "#e8ebee" : "#8C939B" }));
    marks.push(text(left - 6, y(step * rise) + 4, percent(step * rise, 6), "end"));
  }
  marks.push(...curves.ticks.filter((time) => time <= end).map((time) => text(x(time), bottom + line, showNumber(time))));
  marks.push(text((left + right) / 2, bottom + 2 * line + 2, curves.axis), text(0, bottom + 3 * line + 2, say("at_risk"), "start"));
  levels.forEach((level, at) => {
    const down = bottom + (4 + at) * line + 2;
    const path = [[begin, 0], ...points[at]].map(([time, share]) => `${x(time).toFixed(1)} ${y(share).toFixed(1)}`);
    marks.push(stroke(at, `M${path.join("L")}`), stroke(at, `M0 ${down - 4}h28`));
    marks.push(...level.at_risk.flatMap((count, tick) => (count === null ? [] : [text(x(curves.ticks[tick]), down, whole(count))])));
  });

  const title = say("incidence", { cause: curves.causes[cause], name });
  const ends = levels.flatMap((level, at) =>
    points[at].slice(-1).map(([time, share]) => `${level.label}: ${percent(share, 3)} at ${showNumber(time)}`),
  );
  const box = `0 0 ${width} ${bottom + (3.6 + levels.length) * line}`;
  const swatch = (at) => drawn("svg", { width: 26, height: 10, "aria-hidden": true }, stroke(at, "M0 5H26"));
  const key = element("div", { className: "key" }, ...levels.map((level, at) => element("span", {}, swatch(at), level.label)));
  const plot = drawn("svg", { viewBox: box, role: "img", "aria-label": `${title}. ${ends.join("; ")}.` }, ...marks);
  return element("figure", {}, element("figcaption", {}, title), key, plot);
}

function incidence(results, row, say) {
  const curves = results.curves[row.endpoint ?? 0];
  const [digits, ...lines] = curves?.features[row.feature] ?? [];
  const levels = lines.map(([label, at_risk, ...packed]) => ({
    label, at_risk, points: packed.map((rises) => curvePoints(rises, curves.times, digits)),
  }));
  if (!levels.length) return [element("p", { className: "aside" }, say(results.drawable ? "no_curves" : "never_curves"))];
  const plots = curves.causes.map((_, cause) => incidencePlot(curves, levels, cause, results.label(row.feature), say));
  return [element("div", { className: "curves" }, ...plots), element("p", { className: "aside" }, say("curves"))];
}

// The feature's other hits in a grid or an atlas, each of which opens in turn.
function elsewhere(results, row, say) {
  const hits = results.shown.filter((each) => each.feature === row.feature && each.endpoint !== row.endpoint);
  if (!hits.length) return [];
  const lines = hits.slice(0, MOST_ELSEWHERE).map((hit) => [
    element("button", { className: "opens", onclick: () => openFeature(results, hit) }, results.endpoints[hit.endpoint].label),
    results.fits[hit.fit], ratioCell(hit, results), showP(hit.q),
  ]);
  const caption = say("elsewhere", { shown: whole(lines.length), all: whole(hits.length) });
  return [plainTable(caption, [results.across, "Model", `${results.measure} (95% CI)`, "q"], lines, 2)];
}

function command(results, row, say) {
  const quoted = (word) => (/^[\w./:=+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const endpoint = results.endpoints[row.endpoint]?.name;
  const name = results.features[row.feature];
  const place = results.folder ? [`results/${results.folder}`, ...(endpoint ? ["--endpoint", endpoint] : [])] : [`results/${endpoint}`];
  const words = ["survcore", "feature", ...place, ...(name.startsWith("-") ? ["--"] : []), name];
  return element("p", { className: "aside" }, say("command"), " ", element("code", {}, words.map(quoted).join(" ")));
}

const view = element("dialog", { className: "feature", onclick: (event) => event.target === view && view.close() });
view.setAttribute("aria-labelledby", "feature-view-title");
document.body.append(view);

function openFeature(results, row) {
  const { say } = results;
  const rows = results.rows.filter((each) => each.feature === row.feature && each.endpoint === row.endpoint);
  rows.sort((a, b) => results.interest[b.fit] - results.interest[a.fit] || (results.fits[a.fit] < results.fits[b.fit] ? -1 : 1));
  const endpoint = results.endpoints[row.endpoint];
  const title = element("h2", { id: "feature-view-title" }, results.label(row.feature), element("small", {}, endpoint?.label ?? ""));
  const close = element("button", { className: "close", onclick: () => view.close() }, "Close");
  view.replaceChildren(
    element(
      "div", {}, element("header", {}, title, close), element("p", { className: "aside" }, say("about")),
      ratioTable(results, rows, say), ...checksOf(results, rows, say), ...(results.scan ? incidence(results, row, say) : []),
      ...(endpoint ? elsewhere(results, row, say) : []), ...(results.scan ? [command(results, row, say)] : []),
    ),
  );
  if (!view.open) view.showModal();
  view.scrollTop = 0;
  close.focus();
}
