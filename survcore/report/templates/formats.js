// Numbers as `formats.py` writes them. Names only ever reach the page as text.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function showRatio(value, row) {
  const width = row.ci_high - row.ci_low;
  let decimals = width > 0 && width < 0.1 ? Math.min(1 - Math.floor(Math.log10(width)), 9) : 2;
  const looksLikeOne = (limit) => limit != null && limit !== 1 && Number(limit.toFixed(decimals)) === 1;
  while (decimals < 6 && [row.ci_low, row.ci_high].some(looksLikeOne)) decimals++;
  if (value === null) return "–";
  if (value > 0 && value < 0.1) return value.toPrecision(decimals);
  return value < 100 ? value.toFixed(decimals) : String(Number(value.toPrecision(3)));
}

const showInterval = (value, row) =>
  value === null ? "–" : `${showRatio(value, row)} (${showRatio(row.ci_low, row)} to ${showRatio(row.ci_high, row)})`;

function showP(value) {
  if (value === null) return "–";
  if (value >= 0.001) return value.toPrecision(2);
  if (value < 1e-300) return "<10⁻³⁰⁰";
  const [mantissa, exponent] = value.toExponential(1).split("e-");
  return `${mantissa}×10⁻${[...exponent].map((digit) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[digit]).join("")}`;
}

const whole = (value) => (value === null ? "–" : value.toLocaleString("en"));
const showNumber = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });
const isHit = (row) => row.q !== null && row.q < FALSE_DISCOVERY_RATE;
