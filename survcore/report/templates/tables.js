// Connects the page's data to DataTables.
const $ = window.$;

function remembered(make) {
  const made = new Map();
  return (key) => made.get(key) ?? made.set(key, make(key)).get(key);
}

// An explorer's data, with a row for each fit. `shown` are those of its table.
const resultsOf = remembered((explorer) => {
  const content = JSON.parse(explorer.querySelector("script").textContent);
  if (content.listing) return content;
  const names = Object.keys(content.columns);
  const rows = content.columns.feature.map((_, at) => {
    const row = { at };
    for (const name of names) row[name] = content.columns[name][at];
    return row;
  });
  const { features, symbols, endpoints = [] } = content;
  const sentences = explorer.querySelector("template").content;
  return {
    ...content, rows, endpoints,
    shown: endpoints.length ? rows.filter(isHit) : rows,
    label: (at) => (symbols[at] && symbols[at] !== features[at] ? `${symbols[at]} (${features[at]})` : features[at]),
    say: (key, values = {}) =>
      sentences.querySelector(`[data-say=${key}]`).textContent.replace(/\{(\w+)\}/g, (all, name) => values[name] ?? all),
  };
});

// The whole row takes a click, and the button in `cell` takes the keyboard.
function makeOpener(line, cell, open) {
  cell.append(element("button", { className: "opens" }, ...cell.childNodes));
  line.classList.add("openable");
  line.addEventListener("click", () => {
    if (!getSelection().isCollapsed && line.contains(getSelection().anchorNode)) return;
    cell.querySelector("button").focus({ preventScroll: true }); // so that closing returns here
    open();
  });
}

// 0 for a name that is the text, 1 for one that starts with it, and 2 for any other.
const closeness = (names, text) => (names.includes(text) ? 0 : names.some((name) => name.startsWith(text)) ? 1 : 2);

// Whatever the table is sorted by, the rows with the lowest `rank` come first.
function mount(explorer, controls, noun, { columns, rank, ...options }) {
  const grid = element("table");
  const orderings = $.fn.dataTable.ext.order;
  const orderDataType = `rank${Object.keys(orderings).length}`;
  orderings[orderDataType] = () => options.data.map(rank);
  explorer.querySelector(".mount").append(controls, grid);
  return $(grid).DataTable({
    columns: [...columns, { data: () => 0, type: "num", visible: false, searchable: false, orderDataType }],
    orderFixed: { pre: [[columns.length, "asc"]] },
    deferRender: true, orderDescReverse: false, autoWidth: false, orderClasses: false,
    layout: { topStart: null, topEnd: null, bottomStart: "info", bottomEnd: { paging: { buttons: 5, firstLast: false } } },
    language: { info: `_START_ to _END_ of _TOTAL_ ${noun}s`, infoEmpty: `No ${noun}`, infoFiltered: "", zeroRecords: "Nothing matches." },
    ...options,
  });
}

// A table of plain columns. A row leads to its hits, if the chapter has any.
function list(explorer, { listing, order }) {
  const columns = listing.map(({ title, numeric, cells }) => ({
    title,
    ...(numeric
      ? { type: "num", searchable: false, data: ({ at }, type) => (type === "display" ? whole(cells[at]) : (cells[at] ?? -1)) }
      : { type: "string", className: "text", data: ({ at }) => cells[at], render: $.fn.dataTable.render.text() }),
  }));
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const [names, hits] = [listing[0].cells, explorer.closest(".chapter").querySelector(".explorer:has(template)")];
  const counts = listing.find(({ title }) => title === order).cells;
  const table = mount(explorer, element("div", { className: "controls" }, search), "row", {
    data: names.map((_, at) => ({ at })), columns,
    rank: ({ at }) => closeness([String(names[at]).toLowerCase()], search.value.trim().toLowerCase()),
    order: [[listing.findIndex(({ title }) => title === order), "desc"]],
    createdRow: (line, { at }) => hits && counts[at] && makeOpener(line, line.cells[0], () => finder(hits)(names[at])),
  });
  search.addEventListener("input", () => table.search(search.value).draw());
  return () => {};
}

function fitColumns(results) {
  const { endpoints, say } = results;
  // Missing values sort last in the useful direction.
  const number = (title, key, show, rank = (row) => row[key]) => ({
    title, type: "num", className: key, searchable: false, orderSequence: ["asc", "desc"],
    data: (row, type) => (type === "display" ? show(row[key], row) : row[key] === null ? 1e308 : rank(row)),
  });
  const words = (title, text) => ({
    title, type: "string", className: "text", searchable: false, data: text, render: $.fn.dataTable.render.text(),
  });
  const escaped = (title) => element("span", {}, title).innerHTML;
  const isLong = endpoints.some((each) => each.label.length > 28);
  const oneModel = endpoints.length && new Set(results.shown.map((row) => results.models[row.fit])).size === 1;
  return [
    words(escaped(say("feature")), (row) => results.features[row.feature]),
    results.symbols.length && words("Symbol", (row) => results.symbols[row.feature]),
    endpoints.length && { ...words(results.across, (row) => endpoints[row.endpoint].label), className: isLong ? "text long" : "text" },
    endpoints.some((each) => !each.label.startsWith(each.category)) && words("Category", (row) => endpoints[row.endpoint].category),
    !oneModel && words(endpoints.length ? "Model" : "Model and cause", (row) => (endpoints.length ? results.models : results.fits)[row.fit]),
    number(`${results.measure} (95% CI)`, "hr", showInterval),
    results.columns.sd && words("Per", (row) => (row.sd ? "SD" : "unit")),
    number("p", "p", showP, (row) => row.at),
    number("q", "q", showP),
    results.columns.ph_p && number("PH p", "ph_p", showP),
    number(escaped(say("samples")), "n", whole),
    number("Events", "events", whole),
    words("Status", (row) => results.statuses[row.status]),
  ].filter(Boolean);
}

// Gives the function that searches it for a name.
function explore(explorer) {
  const results = resultsOf(explorer);
  if (results.listing) return list(explorer, results);
  const { endpoints, shown, say } = results;
  const prompt = endpoints.length ? `${say("feature")} or ${results.across.toLowerCase()}` : say("search");
  const search = element("input", { type: "search", placeholder: prompt, ariaLabel: prompt });
  const choice = (ariaLabel, names) => {
    const options = [...new Set(names)].filter(Boolean).map((name) => new Option(name, name));
    return element("select", { ariaLabel }, new Option(`Every ${ariaLabel.toLowerCase()}`, ""), ...options);
  };
  const fit = choice("Model and cause", shown.map((row) => results.fits[row.fit]));
  const category = choice("Category", endpoints.map((each) => each.category));
  const significant = element("input", { type: "checkbox" });
  const controls = element("div", { className: "controls" }, search, ...[fit, category].filter((each) => each.length > 2));
  if (!endpoints.length) controls.append(element("label", {}, significant, ` q < ${FALSE_DISCOVERY_RATE}`));

  const lower = (...names) => names.filter(Boolean).map((name) => name.toLowerCase());
  const featureNames = results.features.map((name, at) => lower(name, results.symbols[at], results.label(at)));
  const endpointNames = endpoints.map((each) => lower(each.name, each.label, each.category));
  let [featureRanks, endpointRanks] = [[], []];
  const columns = fitColumns(results);
  const table = mount(explorer, controls, endpoints.length ? "hit" : "fit", {
    data: shown, columns,
    rank: (row) => (featureRanks[row.feature] ?? 0) + (endpointRanks[row.endpoint] ?? 0),
    order: [[columns.findIndex((column) => column.title === "p"), "asc"]],
    createdRow: (line, row) => {
      line.classList.toggle("hit", isHit(row));
      line.classList.toggle("mirrors", Boolean(row.mirrors));
      makeOpener(line, line.cells[0], () => openFeature(results, row));
    },
  });
  const showMap = endpoints.length ? heatMap(explorer.querySelector(".mount"), results) : () => {};
  showMap(shown);

  const filter = () => {
    const text = search.value.trim().toLowerCase();
    // Across endpoints each word may be of the feature or of the endpoint, as in "IL6 stroke".
    const words = endpoints.length ? text.split(/\s+/) : [text];
    const holding = (all) => words.map((word) => all.map((names) => names.some((name) => name.includes(word))));
    const [inFeature, inEndpoint] = [holding(featureNames), holding(endpointNames)];
    const ranks = (all) => all.map((names) => (names.includes(text) ? -2 : Math.min(...words.map((word) => closeness(names, word)))));
    [featureRanks, endpointRanks] = text ? [ranks(featureNames), ranks(endpointNames)] : [[], []];
    const [model, group, onlyHits] = [fit.value, category.value, significant.checked];
    const passes = (row) =>
      words.every((_, at) => inFeature[at][row.feature] || inEndpoint[at][row.endpoint]) &&
      (!model || results.fits[row.fit] === model) &&
      (!group || endpoints[row.endpoint].category === group) &&
      (!onlyHits || isHit(row));
    table.search((_, row) => passes(row)).draw();
    showMap(shown.filter(passes));
  };
  controls.addEventListener("input", filter);
  return (name) => {
    [search.value, fit.value, category.value, significant.checked] = [name, "", "", false];
    filter();
    controls.scrollIntoView({ block: "start" });
    search.focus({ preventScroll: true });
  };
}

const finder = remembered(explore);
