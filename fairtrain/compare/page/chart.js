// One chart of several runs, as SVG.

/** Makes an element. Strings among the children become text nodes, never markup. */
function make(tag, attributes = {}, ...children) {
  const node = ["svg", "g", "path", "circle", "text"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function formatValue(value) {
  if (value === null) return "not finite";
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(5));
  return size !== 0 && (size < 1e-4 || size >= 1e6) ? rounded.toExponential() : String(rounded);
}

function formatUpdate(update) {
  const [unit, suffix] = update >= 1e6 ? [1e6, "M"] : update >= 1e3 ? [1e3, "k"] : [1, ""];
  return Number((update / unit).toPrecision(4)) + suffix;
}

/** Round numbers between `low` and `high`: about `count` of them, at least `finest` apart. */
function linearTicks(low, high, count, finest = 0) {
  const rough = Math.max((high - low) / count, finest);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power * 1.3 >= rough) ?? 10);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: 2 * count + 1 }, (_, i) => (first + i) * step);
  return ticks.filter((tick) => tick <= high);
}

function logTicks(low, high) {
  const decades = Math.log10(high) - Math.log10(low);
  if (decades < 1) return linearTicks(low, high, 5);
  const factors = decades < 2.5 ? [1, 2, 5] : decades < 4 ? [1, 3] : [1];
  return linearTicks(Math.floor(Math.log10(low)), Math.log10(high), decades < 7 ? 8 : 6, 1)
    .flatMap((power) => factors.map((factor) => factor * 10 ** power))
    .filter((tick) => tick >= low && tick <= high);
}

function extent(values) {
  return values.reduce(
    ([low, high], value) => [Math.min(low, value), Math.max(high, value)],
    [Infinity, -Infinity],
  );
}

/** An axis that holds `values`, with `place` from a value to a pixel between `from` and `to`. */
function valueAxis(values, log, from, to) {
  const forward = log ? Math.log10 : (value) => value;
  let [low, high] = values.length > 0 ? extent(values).map(forward) : [0, 1];
  const margin = (high - low) * 0.05 || Math.abs(high) * 0.1 || 1;
  [low, high] = [low - margin, high + margin];
  return {
    place: (value) => from + ((forward(value) - low) / (high - low)) * (to - from),
    ticks: log ? logTicks(10 ** low, 10 ** high) : linearTicks(low, high, 5),
  };
}

class Chart {
  /** `lines` has a {run, curve, best} for each run that logged this metric. */
  constructor(split, metric, lines) {
    this.lines = lines;
    // A loss that falls a hundredfold would lie flat on a linear scale.
    const [low, high] = extent(lines.flatMap(({ curve }) => curve.values.filter((v) => v !== null)));
    this.log = /loss|ppl|gnorm/.test(metric) && low > 0 && high > 20 * low;

    this.toggle = make("button", { title: "Logarithmic scale" }, "log");
    this.toggle.onclick = () => {
      this.log = !this.log;
      this.draw();
    };
    const label = `${metric} on ${split}, by update`;
    this.plot = make("svg", { class: "plot", role: "img", "aria-label": label });
    const caption = [make("b", {}, metric), make("span", {}, split), this.toggle];
    this.figure = make("figure", {}, make("figcaption", {}, ...caption), this.plot);
    new ResizeObserver(() => this.draw()).observe(this.figure);
  }

  canShow(value) {
    return value !== null && (!this.log || value > 0);
  }

  draw() {
    if (this.figure.closest("details:not([open])")) return;
    const { width, height } = this.plot.getBoundingClientRect();
    const box = (this.box = { left: 52, right: width - 14, top: 14, bottom: height - 24 });
    this.shown = this.lines.filter(({ run }) => run.shown);
    const values = this.shown.flatMap(({ curve, best }) => [...curve.values, best?.[1] ?? null]);
    const axis = valueAxis(values.filter((v) => this.canShow(v)), this.log, box.bottom, box.top);
    const last = Math.max(1, extent(this.shown.flatMap(({ curve }) => curve.updates))[1]);
    this.x = (update) => box.left + (update / last) * (box.right - box.left);
    // A band may reach beyond the axis, which is fitted to the lines.
    this.y = (value) => Math.max(box.top, Math.min(box.bottom, axis.place(value) || box.bottom));

    this.cursor = make("path", { class: "cursor" });
    this.toggle.setAttribute("aria-pressed", this.log);
    this.plot.classList.toggle("few", this.shown.length <= 3);
    this.plot.replaceChildren(
      this.drawAxes(axis.ticks, linearTicks(0, last, Math.max(2, Math.floor(width / 90)), 1)),
      this.cursor,
      ...this.shown.map((line) => this.drawLine(line)).reverse(), // The best run lies on top.
    );
  }

  drawAxes(valueTicks, updateTicks) {
    const { left, right, top, bottom } = this.box;
    const axes = make("g");
    for (const value of valueTicks) {
      const y = this.y(value);
      axes.append(
        make("path", { class: "grid", d: `M${left},${y}H${right}` }),
        make("text", { x: left - 6, y: y + 4, "text-anchor": "end" }, formatValue(value)),
      );
    }
    for (const update of updateTicks) {
      const x = this.x(update);
      axes.append(
        make("path", { class: "grid", d: `M${x},${top}V${bottom}` }),
        make("text", { x, y: bottom + 16, "text-anchor": "middle" }, formatUpdate(update)),
      );
    }
    return axes;
  }

  drawLine(line) {
    const { run, curve, best } = line;
    const { updates, values, lows, highs, faults } = curve;
    const group = (line.group = make("g", { class: "run", color: run.color }));
    const dot = (kind, r, update, value) =>
      make("circle", { class: kind, r, cx: this.x(update), cy: this.y(value) });

    // A value that cannot be shown breaks the line into stretches.
    const stretches = [[]];
    values.forEach((value, i) => (this.canShow(value) ? stretches.at(-1).push(i) : stretches.push([])));
    for (const stretch of stretches.filter(({ length }) => length > 0)) {
      const through = (series) => stretch.map((i) => [this.x(updates[i]), this.y(series[i])]);
      if (lows) {
        const outline = [...through(lows), ...through(highs).reverse()];
        group.append(make("path", { class: "band", d: `M${outline.join("L")}` }));
      }
      const d = `M${through(values).join("L")}`;
      group.append(make("path", { class: "line", d, "stroke-dasharray": run.dashes }));
      if (stretch.length === 1 || values.length <= 12) {
        group.append(...stretch.map((i) => dot("dot", 2.2, updates[i], values[i])));
      }
    }
    for (const update of faults) {
      group.append(make("path", { class: "fault", d: `M${this.x(update) - 3},4l6,6m0,-6l-6,6` }));
    }
    if (best && this.canShow(best[1])) group.append(dot("best", 4, ...best));
    return group;
  }

  /** Brings one run forward, or none if `run` is null. */
  mark(run) {
    this.plot.classList.toggle("marking", Boolean(run?.shown));
    for (const line of this.lines) line.group?.classList.toggle("marked", line.run === run);
  }

  /** Each run's point beside the pointer, the nearest first. A run that ended earlier has none. */
  pointsNear(event) {
    const { left, top } = this.plot.getBoundingClientRect();
    const [x, y] = [event.clientX - left, event.clientY - top];
    const points = this.shown.flatMap(({ run, curve: { updates, values } }) => {
      if (x > this.x(updates.at(-1)) + 20) return [];
      const gaps = updates.map((update) => Math.abs(this.x(update) - x));
      const i = gaps.indexOf(Math.min(...gaps));
      const height = values[i] === null ? this.box.top : this.y(values[i]);
      const distance = Math.hypot(gaps[i], height - y);
      return [{ run, update: updates[i], value: values[i], distance }];
    });
    return points.sort((a, b) => a.distance - b.distance);
  }

  /** Draws a rule at an update, or removes it if `update` is undefined. */
  pointAt(update) {
    const { top, bottom } = this.box;
    this.cursor.setAttribute("d", update === undefined ? "" : `M${this.x(update)},${top}V${bottom}`);
  }
}
