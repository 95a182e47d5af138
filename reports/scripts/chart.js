// A chart along time, whose values are read by mouse, finger or arrow keys.

const AXIS = { stroke: "#52606d", font: "12px system-ui, sans-serif", ticks: { show: false } };
const FEWEST_SHOWN = 4;
const DAY = 86400;
// For ticks at least so many seconds apart: the label, then the second line at a new year, month, day and so on.
const TIME_TICKS = [
  [365 * DAY, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * DAY, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [DAY, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [0.001, "{ss}.{fff}", "\n{D} {MMM} {HH}:{mm}", null, null, null, "\n{HH}:{mm}", null, 1],
];

/** The places of values with no neighbour, which make no line. */
function lonePlaces(values) {
  return [...values.keys()].filter((i) => values[i] != null && values[i - 1] == null && values[i + 1] == null);
}

class Chart {
  /**
   * `curves` have `values` for each of the positions `x`, and uPlot's options for a series.
   * `bands` have `low`, `high` and `fill`. `onRead` is given the place in `x` that is pointed at.
   */
  constructor(box, { x, isDated, curves, bands = [], onRead }) {
    Object.assign(this, { x, onRead, place: 0, step: (x.at(-1) - x[0]) / x.length });
    const edges = bands.flatMap(({ high, low }) => [high, low]);
    const lines = curves.map(({ values, ...look }) => {
      const lone = lonePlaces(values);
      return { points: { size: 5, fill: look.stroke, filter: (_, __, areAllShown) => (areAllShown ? null : lone) }, ...look };
    });
    const options = {
      width: box.clientWidth,
      height: box.clientHeight,
      padding: [10, 24, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false } },
      // Positions are already local times, whatever the reader's own zone.
      tzDate: (seconds) => uPlot.tzDate(new Date(1000 * seconds), "Etc/UTC"),
      scales: { x: { time: isDated, range: (_, min, max) => (min < max ? [min, max] : [min - 1, max + 1]) } },
      axes: [
        {
          ...AXIS,
          size: 44,
          grid: { show: false },
          // No closer than the values are, or days would have ticks at noon.
          space: (_, __, min, max, width) => Math.max(64, (0.9 * this.step * width) / (max - min)),
          ...(isDated && { values: TIME_TICKS }),
        },
        {
          ...AXIS,
          grid: { stroke: "#e4e7eb", width: 1 },
          values: (_, values) => ticks(values),
          size: (_, labels) => 16 + 7 * Math.max(4, ...(labels ?? []).map((label) => label.length)),
        },
      ],
      series: [{}, ...edges.map(() => ({ width: 0, points: { show: false } })), ...lines],
      bands: bands.map(({ fill }, i) => ({ series: [2 * i + 1, 2 * i + 2], fill })),
      hooks: {
        setCursor: [({ cursor }) => cursor.idx != null && this.read(cursor.idx)],
        drawAxes: [(plot) => bands.forEach((band) => this.drawLoneIntervals(plot, band))],
      },
    };
    this.plot = new uPlot(options, [x, ...edges, ...curves.map(({ values }) => values)], box);
    this.resizing = new ResizeObserver(() => {
      if (box.clientWidth) this.plot.setSize({ width: box.clientWidth, height: box.clientHeight });
    });
    this.resizing.observe(box);
    this.followTouch();
    box.onkeydown = (event) => this.press(event);
  }

  destroy() {
    this.resizing.disconnect();
    this.plot.destroy();
  }

  read(place) {
    this.place = place;
    this.onRead(place);
  }

  /** Kept within the data, and to no fewer than a few values. */
  show(from, to) {
    const [first, last] = [this.x[0], this.x.at(-1)];
    const span = Math.min(Math.max(to - from, FEWEST_SHOWN * this.step), last - first);
    const min = Math.max(first, Math.min((from + to - span) / 2, last - span));
    this.plot.setScale("x", { min, max: min + span });
  }

  /** Around the value that was last read, where that is in view. */
  zoom(factor) {
    const { min, max } = this.plot.scales.x;
    const read = this.x[this.place];
    const centre = min <= read && read <= max ? read : (min + max) / 2;
    this.show(centre + (min - centre) / factor, centre + (max - centre) / factor);
  }

  pan(share) {
    const { min, max } = this.plot.scales.x;
    this.show(min + share * (max - min), max + share * (max - min));
  }

  press(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const place = this.place + step;
    if (!(place in this.x)) return;
    event.preventDefault();
    const { min, max } = this.plot.scales.x;
    const at = this.x[place];
    if (at < min || at > max) this.plot.batch(() => this.show(at - (max - min) / 2, at + (max - min) / 2));
    this.plot.setCursor({ left: this.plot.valToPos(at, "x"), top: 0 });
    this.read(place);
  }

  /** One finger reads values, and two zoom and pan. uPlot itself follows only a mouse. */
  followTouch() {
    const { over } = this.plot;
    let held = [];
    const follow = (event) => {
      const { left, width } = over.getBoundingClientRect();
      const fingers = [...event.targetTouches].map((touch) => touch.clientX - left).sort((a, b) => a - b);
      if (event.type === "touchstart") held = fingers.map((finger) => this.plot.posToVal(finger, "x"));
      if (fingers.length === 1) {
        this.plot.setCursor({ left: Math.min(Math.max(fingers[0], 0), width), top: 0 });
      } else if (held.length === 2 && fingers[1] > fingers[0]) {
        const perPixel = (held[1] - held[0]) / (fingers[1] - fingers[0]);
        this.show(held[0] - fingers[0] * perPixel, held[0] + (width - fingers[0]) * perPixel);
      }
    };
    for (const type of ["touchstart", "touchmove"]) over.addEventListener(type, follow, { passive: true });
  }

  /** The interval of a single step has no area, so it is drawn as a bar. */
  drawLoneIntervals(plot, band) {
    const width = 9 * uPlot.pxRatio;
    const { min, max } = plot.scales.x;
    band.lone ??= lonePlaces(band.low);
    plot.ctx.save();
    plot.ctx.fillStyle = band.fill;
    for (const place of band.lone.filter((each) => min <= this.x[each] && this.x[each] <= max)) {
      const [top, bottom] = [band.high, band.low].map((edge) => plot.valToPos(edge[place], "y", true));
      plot.ctx.fillRect(plot.valToPos(this.x[place], "x", true) - width / 2, top, width, bottom - top);
    }
    plot.ctx.restore();
  }
}
