// A heat map of hits that scrolls and zooms. Only the part in view is painted, so its size does not matter.
const CELL = { width: 22, height: 28 }; // at the closest zoom
const LEGIBLE = 12; // pixels for a line of text
const TALLEST = 620;

function heatColour(share) {
  const end = share > 0 ? [178, 24, 43] : [33, 102, 172];
  const strength = 0.25 + 0.75 * Math.min(Math.abs(share), 1); // the weakest hit must not look blank
  return `rgb(${end.map((each) => Math.round(255 + (each - 255) * strength))})`;
}

// The endpoints by category. Each one's strongest feature comes before any second strongest, so none is crowded out.
function arranged(results, hits) {
  const [tallies, features] = [new Map(), new Map()];
  for (const hit of hits) {
    const rank = tallies.get(hit.endpoint) ?? 0;
    tallies.set(hit.endpoint, rank + 1);
    const known = features.get(hit.feature) ?? { rank, count: 0 };
    features.set(hit.feature, { rank: Math.min(rank, known.rank), count: known.count + 1 });
  }
  const categories = [...new Set(results.endpoints.map((each) => each.category))];
  const category = (endpoint) => categories.indexOf(results.endpoints[endpoint].category);
  const lines = [...tallies.keys()].sort((a, b) => category(a) - category(b) || a - b);
  const columns = [...features].sort(([, a], [, b]) => a.rank - b.rank || b.count - a.count).map(([feature]) => feature);
  const columnOf = new Map(columns.map((feature, at) => [feature, at]));
  const cells = new Map(lines.map((endpoint) => [endpoint, new Map()]));
  for (const hit of hits) cells.get(hit.endpoint).set(columnOf.get(hit.feature), hit);
  return { lines, columns, cells: lines.map((endpoint) => cells.get(endpoint)) };
}

// Adds the map to `parent`, and gives the function that shows some of the hits, which come strongest first.
function heatMap(parent, results) {
  const { say } = results;
  const sizes = results.shown.map((row) => Math.abs(Math.log(row.hr))).filter(Number.isFinite).sort((a, b) => a - b);
  const reach = Math.max(sizes[Math.floor(0.98 * (sizes.length - 1))] ?? 0, 0.01);
  const canvas = element("canvas");
  const sheet = element("div", {}, canvas);
  const frame = element("div", { className: "heat", tabIndex: 0, role: "application", ariaLabel: say("heat_map") }, sheet);
  const status = element("p", { className: "pointed", ariaLive: "polite" });
  const button = (text, ariaLabel, onclick) => element("button", { ariaLabel, onclick }, text);
  const ramp = element("span", { className: "ramp" });
  ramp.style.background = `linear-gradient(to right, ${[-1, -1e-9].map(heatColour)} 50%, ${heatColour(1e-9)} 50%, ${heatColour(1)})`;
  const ends = [-reach, reach].map((end) => showRatio(Math.exp(end), {}));
  const model = element("select", { ariaLabel: "Model of the heat map", oninput: () => show(matching) });
  const zooming = [
    button("−", "Zoom out", () => zoomTo(zoom / 2)), button("+", "Zoom in", () => zoomTo(zoom * 2)),
    button("Show all", "Show all", () => zoomTo(0)),
  ];
  const scale = element("span", { className: "aside" }, `${results.measure} ≤${ends[0]}`, ramp, `≥${ends[1]}`);
  parent.append(element("div", { className: "controls" }, model, ...zooming, scale), frame, status);

  let matching, map, cursor, box, painted;
  let zoom = 1;

  function measure() {
    const left = Math.min(0.42 * frame.clientWidth, 290);
    const top = 96;
    const whole = [(frame.clientWidth - left) / map.columns.length / CELL.width, (TALLEST - top) / map.lines.length / CELL.height];
    zoom = Math.min(Math.max(zoom, Math.min(...whole)), 1);
    // Neither side shrinks further once all of it is in view.
    const [width, height] = [CELL.width, CELL.height].map((size, side) => size * Math.min(Math.max(zoom, whole[side]), 1));
    box = { left, top, width, height };
    sheet.style.width = `${Math.floor(left + width * map.columns.length)}px`;
    sheet.style.height = `${Math.floor(top + height * map.lines.length)}px`;
    frame.style.maxHeight = `${TALLEST + 20}px`;
  }

  function paint() {
    const { left, top, width, height } = box;
    const [across, down] = [Math.min(frame.clientWidth, sheet.offsetWidth), frame.clientHeight];
    Object.assign(canvas, { width: across * devicePixelRatio, height: down * devicePixelRatio });
    Object.assign(canvas.style, { width: `${across}px`, height: `${down}px` });
    const pen = canvas.getContext("2d", { willReadFrequently: true });
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
    const x = (column) => left + column * width - frame.scrollLeft;
    const y = (line) => top + line * height - frame.scrollTop;
    const inView = (scrolled, size, room, count) => {
      const first = Math.floor(scrolled / size);
      return Array.from({ length: Math.max(Math.min(count - first, Math.ceil(room / size) + 1), 0) }, (_, at) => first + at);
    };
    const lines = inView(frame.scrollTop, height, down - top, map.lines.length);
    const columns = inView(frame.scrollLeft, width, across - left, map.columns.length);
    const within = (area, painting) => {
      pen.save();
      pen.beginPath();
      pen.rect(...area);
      pen.clip();
      painting();
      pen.restore();
    };
    const fill = (colour, ...area) => Object.assign(pen, { fillStyle: colour }).fillRect(...area);
    const write = (text, ...place) => Object.assign(pen, { fillStyle: "#1d2329" }).fillText(text, ...place);
    const endpoint = (line) => results.endpoints[map.lines[line]];

    within([left, top, across, down], () => {
      const gap = Math.min(width, height) > 8 ? 1 : 0;
      fill("#f4f6f8", left, top, across, down);
      for (const line of lines) {
        for (const [column, hit] of map.cells[line]) {
          if (column < columns[0] || column > columns.at(-1)) continue;
          const size = [Math.max(width - gap, 1), Math.max(height - gap, 1)];
          fill(hit.mirrors ? "#b9bfc6" : heatColour(Math.log(hit.hr) / reach), x(column), y(line), ...size);
          if (hit.mirrors && Math.min(...size) >= LEGIBLE) write("‡", x(column) + width / 2 - 3, y(line) + height / 2);
        }
      }
    });

    within([0, top, across, down], () => {
      const categorised = results.endpoints.some((each) => each.category);
      const margin = categorised && height >= LEGIBLE ? 18 : 0;
      const bands = [];
      for (const line of lines) {
        if (bands.at(-1)?.name !== endpoint(line).category) bands.push({ name: endpoint(line).category, from: Math.max(y(line), top) });
        bands.at(-1).to = Math.min(y(line + 1), down);
        if (height < LEGIBLE && (categorised || line % Math.ceil(LEGIBLE / height))) continue;
        const room = left - margin - 8;
        const texts = inLines(pen, `${endpoint(line).short} (${whole(map.cells[line].size)})`, room, height >= 2 * LEGIBLE);
        pen.textAlign = "right";
        texts.forEach((text, at) => write(text, left - 5, y(line + 0.5) + (at - (texts.length - 1) / 2) * LEGIBLE, room));
      }
      for (const { name, from, to } of categorised ? bands : []) {
        fill("#8c939b", 0, from, across, 1);
        pen.textAlign = margin ? "center" : "right";
        if (!margin && to - from >= LEGIBLE) write(name, left - 5, (from + to) / 2, left - 8);
        if (margin && to - from > 0.6 * pen.measureText(name).width) upright(pen, 8, (from + to) / 2, () => write(name, 0, 0, to - from - 4));
      }
    });

    within([left, 0, across, top], () => {
      for (const column of columns.filter((each) => each % Math.ceil(LEGIBLE / width) === 0)) {
        const feature = map.columns[column];
        upright(pen, x(column + 0.5), top - 4, () => write(results.symbols[feature] || results.features[feature], 0, 0, top - 6));
      }
    });
    painted = canvas.width && canvas.height ? pen.getImageData(0, 0, canvas.width, canvas.height) : null;
    outline();
  }

  // The cursor moves over a copy, since painting every hit of an atlas takes a second.
  function outline() {
    const pen = canvas.getContext("2d");
    if (painted) pen.putImageData(painted, 0, 0);
    if (!cursor) return;
    const [across, down] = [cursor.column * box.width - frame.scrollLeft, cursor.line * box.height - frame.scrollTop];
    if (across <= -box.width || down <= -box.height) return;
    Object.assign(pen, { lineWidth: 2 }).strokeRect(box.left + across, box.top + down, box.width, box.height);
  }

  function point(place) {
    cursor = place;
    const hit = cursor && map.cells[cursor.line].get(cursor.column);
    if (cursor) {
      const { label, category } = results.endpoints[map.lines[cursor.line]];
      const found = hit ? `${showInterval(hit.hr, hit)}, q ${showP(hit.q)}${hit.mirrors ? `. ${say("mirror_mark")}` : ""}` : say("no_hit");
      status.replaceChildren(element("b", {}, results.label(map.columns[cursor.column])), ` · ${label}${category && ` (${category})`}: ${found}`);
    } else {
      status.textContent = say("mapped", { columns: whole(map.columns.length), lines: whole(map.lines.length) });
    }
    outline();
    return hit;
  }

  function reveal() {
    const clamp = (scrolled, place, size, room) => Math.min(Math.max(scrolled, (place + 1) * size - room), place * size);
    frame.scrollLeft = clamp(frame.scrollLeft, cursor.column, box.width, frame.clientWidth - box.left);
    frame.scrollTop = clamp(frame.scrollTop, cursor.line, box.height, frame.clientHeight - box.top);
  }

  function zoomTo(wanted) {
    const corner = [frame.scrollLeft / box.width, frame.scrollTop / box.height];
    zoom = wanted;
    measure();
    frame.scrollTo(corner[0] * box.width, corner[1] * box.height);
    if (cursor) reveal();
    paint();
  }

  function under(event) {
    const { left, top } = canvas.getBoundingClientRect();
    const [across, down] = [event.clientX - left - box.left, event.clientY - top - box.top];
    const column = Math.floor((across + frame.scrollLeft) / box.width);
    const line = Math.floor((down + frame.scrollTop) / box.height);
    return across >= 0 && down >= 0 && column < map.columns.length && line < map.lines.length ? { column, line } : null;
  }

  function press(event) {
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1], PageUp: [0, -15], PageDown: [0, 15] }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[event.key];
    if (!map.lines.length || event.ctrlKey || event.metaKey || event.altKey) return;
    if (move) {
      const clamp = (place, count) => Math.min(Math.max(place, 0), count - 1);
      const { column, line } = cursor ?? { column: -move[0], line: -move[1] };
      cursor = { column: clamp(column + move[0], map.columns.length), line: clamp(line + move[1], map.lines.length) };
      reveal();
      point(cursor);
    } else if (factor !== undefined) zoomTo(zoom * factor);
    else if (event.key === "Enter") open(point(cursor));
    else return;
    event.preventDefault();
  }

  const open = (hit) => hit && openFeature(results, hit);
  frame.addEventListener("keydown", press);
  frame.addEventListener("scroll", paint);
  canvas.addEventListener("pointermove", (event) => event.pointerType === "mouse" && point(under(event)));
  canvas.addEventListener("click", (event) => open(point(under(event))));
  addEventListener("resize", () => frame.clientWidth && zoomTo(zoom));

  // A cell holds one ratio, so the map shows one model at a time. Causes differ only between a grid's lines.
  function show(hits) {
    matching = hits;
    const [models, chosen] = [[...new Set(hits.map((hit) => results.models[hit.fit]))].sort(), model.value];
    model.replaceChildren(...models.map((name) => new Option(name, name, false, name === chosen)));
    model.hidden = !models.length;
    map = arranged(results, hits.filter((hit) => results.models[hit.fit] === model.value));
    measure();
    frame.scrollTo(0, 0);
    cursor = null;
    paint();
    point(null);
  }
  return show;
}

function upright(pen, x, y, writing) {
  pen.save();
  pen.translate(x, y);
  pen.rotate(-Math.PI / 2);
  writing();
  pen.restore();
}

// In two lines, broken near the middle, if it is too wide for one.
function inLines(pen, text, room, mayBreak) {
  if (!mayBreak || pen.measureText(text).width <= room) return [text];
  const breaks = [...text.matchAll(/[ _-]/g)].map((found) => found.index + 1).filter((at) => Math.abs(at / text.length - 0.5) < 0.2);
  const at = breaks.sort((a, b) => Math.abs(2 * a - text.length) - Math.abs(2 * b - text.length))[0] ?? text.length >> 1;
  return [text.slice(0, at).trim(), text.slice(at)];
}
