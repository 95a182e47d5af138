// Numbers and times as the rest of the page writes them.

const ABSENT = "–";

/** The same as `number` in numbers.py. */
function number(value) {
  if (value == null) return ABSENT;
  const size = Math.abs(value);
  if (size >= 1e4) return value.toLocaleString("en-US", { maximumFractionDigits: 0, roundingMode: "halfEven" });
  if (size >= 10) return value.toFixed(2);
  if (size >= 1e-4 || size === 0) return value.toPrecision(4);
  return value.toExponential(3).replace(/-(\d)$/, "-0$1");
}

function percent(share, decimals = 0) {
  return share == null ? ABSENT : `${(100 * share).toFixed(decimals)}%`;
}

function whole(count) {
  return count.toLocaleString("en-US");
}

/** With all their digits: close ticks on a high level must differ. */
function ticks(values) {
  const notation = values.some((value) => Math.abs(value) >= 1e5) ? "compact" : "standard";
  return values.map((value) => (value + 0).toLocaleString("en-US", { notation, maximumSignificantDigits: 12 }));
}

/** `shape` is a format for strftime, or null where times are row numbers. */
function moment(microseconds, shape) {
  if (!shape) return `Step ${microseconds}`;
  const seconds = Math.floor(microseconds / 1e6);
  const date = new Date(1000 * seconds);
  const [Y, m, d, H, M, S] = date.toISOString().split(/\D/);
  const f = String(microseconds - 1e6 * seconds).padStart(6, "0");
  const a = date.toUTCString().slice(0, 3);
  return shape.replace(/%(.)/g, (_, code) => ({ Y, m, d, H, M, S, f, a })[code]);
}

/** Strings among the children become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
