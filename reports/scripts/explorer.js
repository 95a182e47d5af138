// Shows the chosen series or total, from the data that explorer.py packed.

const [INK, BLUE, ORANGE, GREEN, PINK] = ["#22303c", "#0072b2", "#d55e00", "#009e73", "#cc79a7"];
const [BAND_95, BAND_80, BAND_PAST] = ["#dcecf6", "#b0d3ea", "#009e7326"];
const PARTS = { trend: INK, season: BLUE, holidays: ORANGE, inputs: GREEN };
const HEADINGS = { lo_80: "80% low", hi_80: "80% high", lo_95: "95% low", hi_95: "95% high" };
const MOST_TABLE_ROWS = 400;

const byId = (id) => document.getElementById(id);
const isQuantile = (key) => /^q\d/.test(key);
const heading = (key) => HEADINGS[key] ?? (isQuantile(key) ? key : key[0].toUpperCase() + key.slice(1));
const interval = (row, level) => row?.[`lo_${level}`] != null && `${number(row[`lo_${level}`])} to ${number(row[`hi_${level}`])}`;

/** Writes a time, and each of [label, text, colour] that has a text. */
function showReading(box, time, items) {
  const shown = items.filter(([, text]) => text).map(([label, text, colour]) => {
    const swatch = element("i", { hidden: !colour });
    swatch.style.background = colour ?? "";
    return element("span", {}, swatch, `${label} `, element("b", {}, text), " ");
  });
  box.replaceChildren(element("time", {}, time), " ", ...shown);
}

/** What the chart's scale must hold: a wild suspect runs off the edge, or it would flatten all the rest. */
function withinReach(values, suspects) {
  const trusted = values.filter((value, place) => value != null && !suspects[place]);
  if (!trusted.length) return values;
  const [low, high] = [trusted.reduce((a, b) => Math.min(a, b)), trusted.reduce((a, b) => Math.max(a, b))];
  const reach = Math.max(Math.abs(low), Math.abs(high));
  return values.map((value) => (value == null ? null : Math.min(Math.max(value, low - reach), high + reach)));
}

class Explorer {
  static async open(packed) {
    const { shape, ...times } = packed.times;
    const [{ clock, position }, subjectAt, tables] = await Promise.all([
      unpackEach(times, unpackColumn),
      unpackRows(packed.subjects),
      unpackEach(packed.tables, unpackTable),
    ]);
    const explorer = Object.assign(new Explorer(), {
      tables,
      season: packed.season,
      isDated: Boolean(shape),
      label: (time) => moment(clock(time), shape),
      position: (time) => position(time) / (shape ? 1e6 : 1),
      subjects: Array.from({ length: packed.subjects.title.codes.length }, (_, id) => ({ id, ...subjectAt(id) })),
    });
    explorer.start(packed.opening);
  }

  start(opening) {
    byId("explorer").hidden = false;
    byId("explorer-absent").remove();
    this.search = new Search(this.subjects, (subject) => this.show(subject));
    const actions = {
      recent: () => this.chart.show(...this.recent),
      all: () => this.chart.show(this.chart.x[0], this.chart.x.at(-1)),
      in: () => this.chart.zoom(2),
      out: () => this.chart.zoom(0.5),
      earlier: () => this.chart.pan(-0.5),
      later: () => this.chart.pan(0.5),
    };
    for (const button of byId("zoom").children) button.onclick = actions[button.value];
    document.addEventListener("click", ({ target }) => {
      const link = target.closest("a[data-subject]");
      if (link) this.show(this.subjects[link.dataset.subject]);
    });
    this.show(this.subjects[opening]);
  }

  show(subject) {
    const read = (name) => this.tables[name]?.(subject.id) ?? { rows: [], count: 0 };
    const names = ["history", "forecast", "backtest", "issued", "suspects", "sums", "parts", "drivers"];
    const own = Object.fromEntries(names.map((name) => [name, read(name)]));
    this.search.mark(subject);
    this.describe(subject, own);
    this.drawForecast(own);
    this.drawParts(own.parts.rows);
    for (const name of ["sums", "drivers", "suspects", "forecast"]) this.tabulate(name, own[name]);
  }

  describe({ title, status, why, mae, wape, mase, coverage_80 }, { history, forecast, backtest, issued, parts }) {
    byId("subject").replaceChildren(title);
    if (status) byId("subject").append(" ", element("span", { className: status === "ok" ? "flag calm" : "flag" }, status));
    Object.assign(byId("subject-why"), { hidden: !why, textContent: `${why}.` });
    const scores = [
      mae != null && `an average miss of ${number(mae)}`,
      wape != null && `${wape < 1 ? wape.toPrecision(2) : wape.toFixed(1)}% of the average actual`,
      mase != null && `MASE ${number(mase)}`,
      coverage_80 != null && `the 80% interval held ${percent(coverage_80)}`,
    ].filter(Boolean);
    const isCut = ({ rows, count }) => rows.length < count;
    const share = ({ rows, count }) => `${whole(rows.length)} of ${whole(count)}`;
    const sentences = [
      scores.length && `In the backtest: ${scores.join("; ")}.`,
      !forecast.count && "It has no forecast.",
      isCut(history) && `The page carries its last ${share(history)} values.`,
      isCut(backtest) && `Of its backtest, it carries the last ${share(backtest)}.`,
      isCut(issued) && `Of its issued forecasts, it carries the last ${share(issued)}.`,
      isCut(forecast) && `Of its forecast, it carries the first ${share(forecast)} steps.`,
      isCut(parts) && `Of its parts, it carries the first ${share(parts)} steps.`,
    ];
    byId("subject-facts").textContent = sentences.filter(Boolean).join(" ");
  }

  drawForecast({ history, forecast, backtest, issued, suspects }) {
    const times = [...new Set([...history.rows, ...forecast.rows].map(({ time }) => time))].sort((a, b) => a - b);
    const [past, ahead, tested, sent, suspect] = [history, forecast, backtest, issued, suspects].map(({ rows }) => {
      const byTime = new Map(rows.map((row) => [row.time, row]));
      return times.map((time) => byTime.get(time));
    });
    const values = (rows, key) => rows.map((row) => row?.[key] ?? null);
    const band = (rows, level, fill) => ({ low: values(rows, `lo_${level}`), high: values(rows, `hi_${level}`), fill });
    const written = (row, key) => row?.[key] != null && number(row[key]);
    const earlier = (label, row, colour, fill) => [
      [`${label}, ${row?.lead} ahead`, written(row, "forecast"), colour],
      ["80%", interval(row, 80), fill],
    ];
    const onRead = (place) =>
      showReading(byId("reading"), this.label(times[place]), [
        ["Actual", past[place] && number(past[place].actual), INK],
        [`Set aside (${suspect[place]?.reason}); expected`, written(suspect[place], "expected"), ORANGE],
        ...earlier("Backtest", tested[place], GREEN, BAND_PAST),
        ...earlier("Issued", sent[place], PINK),
        ["Forecast", written(ahead[place], "forecast"), BLUE],
        ["80%", interval(ahead[place], 80), BAND_80],
        ["95%", interval(ahead[place], 95), BAND_95],
        ...Object.keys(ahead[place] ?? {})
          .filter((key) => key === "mean" || isQuantile(key))
          .map((key) => [heading(key), written(ahead[place], key)]),
      ]);
    const x = times.map(this.position);
    const rings = { paths: () => null, points: { show: true, size: 11, width: 1.5, fill: "transparent" } };
    this.chart?.destroy();
    this.chart = new Chart(byId("chart"), {
      x,
      onRead,
      isDated: this.isDated,
      bands: [band(tested, 80, BAND_PAST), band(ahead, 95, BAND_95), band(ahead, 80, BAND_80)],
      curves: [
        { values: values(tested, "forecast"), stroke: GREEN, width: 1.25, dash: [6, 3] },
        { values: values(sent, "forecast"), stroke: PINK, width: 1.5 },
        { values: withinReach(values(past, "actual"), suspect), width: 0, points: { show: false } },
        { values: values(past, "actual"), stroke: INK, width: 1.25, auto: false },
        { values: values(ahead, "forecast"), stroke: BLUE, width: 2 },
        { values: values(suspect, "value"), stroke: ORANGE, auto: false, ...rings },
      ],
    });
    const drawn = { actual: past, backtest: tested, issued: sent, forecast: ahead, suspects: suspect };
    for (const key of byId("legend").children) key.hidden = !drawn[key.dataset.curve].some(Boolean);
    // A whole season to judge the forecast by, unless that would squeeze it to a sliver.
    const steps = forecast.rows.length;
    const before = Math.max(4 * steps, 60, Math.min(1.25 * this.season, 10 * steps));
    this.recent = [x[Math.max(0, Math.floor(x.length - steps - before))], x.at(-1)];
    this.chart.show(...this.recent);
    this.chart.read(x.length - Math.max(steps, 1));
  }

  drawParts(rows) {
    this.partsChart?.destroy();
    this.partsChart = null;
    byId("subject-parts").hidden = !rows.length;
    if (!rows.length) return;
    const parts = Object.entries(PARTS).filter(([key]) => rows.some((row) => row[key]));
    // The trend's level would flatten the other parts.
    const height = (row, key) => (row[key] == null ? null : row[key] - (key === "trend" ? rows[0].trend : 0));
    this.partsChart = new Chart(byId("parts-chart"), {
      x: rows.map(({ time }) => this.position(time)),
      isDated: this.isDated,
      curves: parts.map(([key, stroke]) => ({ values: rows.map((row) => height(row, key)), stroke, width: 1.5 })),
      onRead: (place) => {
        const items = parts.map(([key, colour]) => [heading(key), number(rows[place][key]), colour]);
        showReading(byId("parts-reading"), this.label(rows[place].time), items);
      },
    });
    this.partsChart.read(0);
  }

  tabulate(name, { rows, count }) {
    const box = byId(`subject-${name}`);
    box.hidden = !rows.length;
    const shown = name === "suspects" ? rows.slice(-MOST_TABLE_ROWS).reverse() : rows.slice(0, MOST_TABLE_ROWS);
    const keys = Object.keys(rows[0] ?? {}).filter((key) => shown.some((row) => row[key] != null));
    const cell = (tag, key, text) => {
      const isNumber = key !== "time" && shown.some((row) => typeof row[key] === "number");
      return element(tag, { className: isNumber ? "n" : "" }, text);
    };
    const write = (key, value) => {
      if (key === "time") return this.label(value);
      if (key === "importance") return percent(value, 1);
      return typeof value === "string" ? value : number(value);
    };
    const table = element(
      "table",
      {},
      element("thead", {}, element("tr", {}, ...keys.map((key) => cell("th", key, heading(key))))),
      element("tbody", {}, ...shown.map((row) => element("tr", {}, ...keys.map((key) => cell("td", key, write(key, row[key])))))),
    );
    if (count > shown.length) table.createCaption().append(`${whole(shown.length)} of ${whole(count)} rows.`);
    makeSortable(table);
    box.querySelector(".scroll").replaceChildren(table);
  }
}

Explorer.open(JSON.parse(byId("explorer-data").textContent));
