// Lays out each leaderboard: its table, which is also the legend, and its charts.

const COLORS = 10;
const DASHES = ["none", "6 3", "2 3", "9 3 2 3"];
const MOST_TOOLTIP_ROWS = 8;
const MOST_RUNS_ABOVE = 6;
const CHART_ROOM = 480; // Pixels.
const tooltip = document.getElementById("tooltip");

function swatch(run) {
  const line = { class: "line", d: "M0,4H26", color: run.color, "stroke-dasharray": run.dashes };
  return make("svg", { class: "swatch" }, make("path", line));
}

/** The leading folders that all of `paths` share, with a final slash. */
function commonFolder(paths) {
  const parts = paths[0].split("/").slice(0, -1);
  const folder = () => parts.map((part) => `${part}/`).join("");
  while (!paths.every((path) => path.startsWith(folder()))) parts.pop();
  // A sweep's job keeps its parent, since a bare number would look like a rank.
  if (paths.some((path) => /^\d+$/.test(path.slice(folder().length)))) parts.pop();
  return folder();
}

class Leaderboard {
  constructor(data) {
    Object.assign(this, data);
    this.folder = commonFolder(this.runs.map((run) => run.folder));
    this.runs.forEach((run, i) => {
      run.name = run.folder.slice(this.folder.length);
      run.color = `var(--run${i % COLORS})`;
      run.dashes = DASHES[Math.floor(i / COLORS) % DASHES.length];
      run.shown = true;
    });
    this.charts = [];
  }

  section() {
    const count = this.runs.length === 1 ? "1 run" : `${this.runs.length} runs`;
    const place = this.folder ? ` in ${this.folder}` : "";
    const hint = "Point at a run to follow it, or untick it to hide it.";
    const table = this.table();
    const section = make(
      "section",
      {},
      make("h1", {}, this.title),
      make("p", {}, `${count}${place} · ${hint}`),
      make("div", { class: "runs" }, table),
      make("div", { class: "curves" }, ...this.curves()),
    );
    // A long table stays in view beside the charts, if its width leaves them room.
    const arrange = () => {
      const room = section.clientWidth - table.offsetWidth;
      section.classList.toggle("beside", this.runs.length > MOST_RUNS_ABOVE && room > CHART_ROOM);
    };
    addEventListener("resize", arrange);
    queueMicrotask(arrange);
    return section;
  }

  table() {
    const kinds = ["number", "", "", "number", "number score", "number"];
    this.showAll = make("input", { type: "checkbox", checked: "", "aria-label": "Show all runs" });
    this.showAll.onchange = () => this.show(this.runs, this.showAll.checked);
    const headings = this.header.map((name, i) => {
      const cut = i < this.firstOption ? 0 : name.lastIndexOf(".") + 1;
      const heading = [make("small", {}, name.slice(0, cut)), name.slice(cut)];
      return make("th", { class: kinds[i] ?? "" }, ...heading);
    });
    const head = make("tr", {}, make("th", {}, this.showAll), ...headings);

    for (const run of this.runs) {
      run.tick = make("input", { type: "checkbox", checked: "", "aria-label": `Show ${run.name}` });
      run.tick.onchange = () => this.show([run], run.tick.checked);
      const [rank, , status, ...rest] = run.cells;
      const cells = [rank, run.name, status, ...rest].map((text, i) =>
        make("td", { class: i === 2 ? status : (kinds[i] ?? "") }, text),
      );
      const legend = make("td", {}, make("label", {}, run.tick, swatch(run)));
      run.row = make("tr", {}, legend, ...cells);
      run.row.onpointerenter = run.tick.onfocus = () => this.mark(run);
      run.row.onpointerleave = run.tick.onblur = () => this.mark(null);
    }
    const rows = this.runs.map((run) => run.row);
    return make("table", {}, make("thead", {}, head), make("tbody", {}, ...rows));
  }

  /** The score and the losses in view, and the other curves folded away. */
  curves() {
    const id = (split, metric) => JSON.stringify([split, metric]);
    const score = id(this.subset, this.metric);
    const lines = new Map();
    for (const run of this.runs) {
      for (const curve of run.curves) {
        const key = id(curve.split, curve.metric);
        if (!lines.has(key)) lines.set(key, []);
        lines.get(key).push({ run, curve, best: key === score ? run.best : null });
      }
    }
    if (lines.size === 0) return [make("h2", {}, "Nothing has been logged yet")];

    const leading = new Set([score, id(this.subset, "loss"), id("train", "loss")]);
    const grid = (keys) => {
      const figures = keys.map((key) => this.addChart(...JSON.parse(key), lines.get(key)));
      return make("div", { class: "charts" }, ...figures);
    };
    const parts = [make("h2", {}, "Curves by update"), this.key([...lines.values()].flat())];
    parts.push(grid([...leading].filter((key) => lines.has(key))));
    const first = [id("train", "lr"), id("train", "gnorm")].filter((key) => lines.has(key));
    const others = [...new Set([...first, ...lines.keys()])].filter((key) => !leading.has(key));
    const trains = (key) => JSON.parse(key)[0] === "train";
    for (const [title, keys] of [
      ["More of validation", others.filter((key) => !trains(key))],
      ["More of training", others.filter(trains)],
    ]) {
      if (keys.length === 0) continue;
      const names = new Set(keys.map((key) => JSON.parse(key)[1]));
      const summary = make("summary", {}, `${title} `, make("small", {}, [...names].join(", ")));
      const details = make("details", {}, summary, grid(keys));
      details.ontoggle = () => this.draw();
      parts.push(details);
    }
    return parts;
  }

  /** Explains the marks that `lines` use. */
  key(lines) {
    const notes = [
      [({ best }) => best, "A ring is a run's best score."],
      [({ curve }) => curve.faults.length > 0, "A cross is a value that was not finite."],
      [({ curve }) => curve.lows, "Long curves are averaged, and a band is their range."],
    ];
    const used = notes.filter(([applies]) => lines.some(applies));
    return make("p", {}, used.map(([, text]) => text).join(" "));
  }

  addChart(split, metric, lines) {
    const chart = new Chart(split, metric, lines);
    const follow = (points, event) => {
      chart.pointAt(points[0]?.update);
      this.mark(points[0]?.run ?? null);
      tooltip.hidden = points.length === 0;
      if (points.length > 0) this.fillTooltip(points, event);
    };
    chart.plot.onpointermove = (event) => follow(chart.pointsNear(event), event);
    chart.plot.onpointerleave = () => follow([]);
    this.charts.push(chart);
    return chart.figure;
  }

  fillTooltip(points, { clientX, clientY }) {
    const [nearest] = points;
    const rows = points
      .slice(0, MOST_TOOLTIP_ROWS)
      .sort((a, b) => b.value - a.value)
      .map(({ run, update, value }) => {
        const at = update === nearest.update ? "" : ` at ${update}`;
        const parts = [swatch(run), make("span", {}, run.name), formatValue(value) + at];
        return make("div", { class: run === nearest.run ? "marked" : "" }, ...parts);
      });
    const options = this.header
      .map((key, i) => `${key}=${nearest.run.cells[i]}`)
      .slice(this.firstOption, this.firstOption + MOST_TOOLTIP_ROWS);
    const heading = make("div", {}, make("b", {}, `update ${nearest.update}`));
    tooltip.replaceChildren(heading, ...rows, make("p", {}, options.join("\n")));

    tooltip.style.left = "0"; // At the right edge it would be measured squeezed.
    const { width, height } = tooltip.getBoundingClientRect();
    const left = clientX + width + 32 < innerWidth ? clientX + 16 : clientX - width - 16;
    tooltip.style.left = `${Math.max(4, left)}px`;
    tooltip.style.top = `${Math.max(4, Math.min(clientY + 16, innerHeight - height - 4))}px`;
  }

  show(runs, shown) {
    for (const run of runs) {
      run.shown = run.tick.checked = shown;
      run.row.classList.toggle("off", !shown);
    }
    this.showAll.checked = this.runs.every((run) => run.shown);
    this.showAll.indeterminate = !this.showAll.checked && this.runs.some((run) => run.shown);
    this.draw();
  }

  draw() {
    this.mark(null);
    for (const chart of this.charts) chart.draw();
  }

  mark(run) {
    for (const other of this.runs) other.row.classList.toggle("marked", other === run);
    for (const chart of this.charts) chart.mark(run);
  }
}

const boards = JSON.parse(document.getElementById("data").textContent);
document.querySelector("main").append(...boards.map((data) => new Leaderboard(data).section()));
