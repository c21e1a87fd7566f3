// The map: selecting a node, and colouring by a column.

// Purple through white to orange, which stay apart under colour blindness.
const BELOW = [94, 60, 153], USUAL = [244, 242, 238], ABOVE = [204, 92, 0];
const EMPTY_COLOUR = "#b9c0c8", OTHER_COLOUR = "#66727f";

function numberColours({ values, usual, spread }) {
  const present = values.filter((value) => value !== null).sort((a, b) => a - b);
  const centre = usual ?? present[present.length >> 1] ?? 0;
  const low = Math.min(centre, ...present), high = Math.max(centre, ...present);
  // Far values are compressed, so that one wild node does not wash out the rest.
  const depth = (value) => Math.asinh(Math.min(Math.abs(value - centre) / spread, 1e300));
  const colour = (value) => {
    const [end, farthest] = value < centre ? [BELOW, low] : [ABOVE, high];
    const share = depth(value) / Math.max(depth(farthest), 1.5);
    return `rgb(${USUAL.map((start, at) => Math.round(start + share * (end[at] - start)))})`;
  };
  const halfway = (end) => centre + Math.sign(end - centre) * spread * Math.sinh(depth(end) / 2);
  const steps = new Set([low, halfway(low), centre, halfway(high), high]);
  const name = (value) => spell(value) + (value === usual ? " (usual)" : "");
  return { colour, key: [...steps].map((value) => [name(value), colour(value)]) };
}

function categoryColours({ values }, palette) {
  const counts = new Map();
  for (const value of values) if (value !== null) counts.set(value, (counts.get(value) ?? 0) + 1);
  const commonest = sortBy([...counts.keys()], (value) => counts.get(value), -1).slice(0, palette.length);
  const tints = palette.map((colour) => `${colour}a0`);
  const colour = (value) => tints[commonest.indexOf(value)] ?? OTHER_COLOUR;
  const key = commonest.map((value) => [value, colour(value)]);
  return { colour, key: counts.size > key.length ? [...key, ["others", OTHER_COLOUR]] : key };
}

class MapView {
  constructor(root, data, rows, labels) {
    Object.assign(this, { root, data, rows, labels, map: data.map, plane: null });
    this.nodes = [...root.querySelectorAll(".node")];
    this.nodes.forEach((node, at) => {
      node.addEventListener("click", () => this.select(at));
      node.addEventListener("keydown", (event) => this.move(at, event));
    });
    const chooser = root.querySelector(".colour-by");
    chooser.addEventListener("change", () => this.colourBy(chooser.value));
    this.select(this.firstNode());
  }

  // The fullest node of unknown alarms, else of any alarms, else of all.
  firstNode() {
    const { counts, owners, regions, score } = this.map;
    const urgency = (at) => (counts[at] ? ["normal", "known", "unknown"].indexOf(regions[owners[at]].kind) : -1);
    const order = (a, b) => urgency(b) - urgency(a) || counts[b] - counts[a] || score.values[b] - score.values[a];
    return [...counts.keys()].sort(order)[0];
  }

  move(from, event) {
    const { width } = this.map, column = from % width;
    const step = {
      ArrowLeft: column > 0 ? -1 : 0,
      ArrowRight: column < width - 1 ? 1 : 0,
      ArrowUp: -width,
      ArrowDown: width,
      Home: -column,
      End: width - 1 - column,
    }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    if (this.nodes[from + step]) this.visit(from + step);
  }

  visit(node) {
    this.select(node);
    this.nodes[node].focus({ preventScroll: true });
    this.root.querySelector(".map").scrollIntoView({ block: "nearest" });
  }

  select(chosen) {
    this.chosen = chosen;
    this.nodes.forEach((node, at) => {
      node.setAttribute("aria-selected", at === chosen);
      node.setAttribute("tabindex", at === chosen ? 0 : -1);
    });
    this.root.querySelector(".cursor").setAttribute("transform", this.nodes[chosen].getAttribute("transform"));
    const rows = sortBy(this.rows.filter((row) => row.node === chosen), (row) => row.score, -1);
    const count = this.map.counts[chosen], about = this.map.exact || !count ? "" : "about ";
    const panel = this.root.querySelector(".panel");
    panel.replaceChildren(
      element("h3", {}, verdictView(this.map.regions[this.map.owners[chosen]]), `: ${about}${countRows(count)}`),
      this.typicalView(chosen),
      ...(rows.length ? this.rowsView(rows, count) : []),
    );
    panel.scrollTop = 0;
  }

  typicalView(node) {
    const lines = this.map.standouts[node].map(([at, here, usual]) => [this.data.columns[at], here, usual]);
    if (this.plane && !lines.some(([name]) => name === this.plane.name)) {
      lines.push([this.plane.name, this.plane.values[node], this.plane.usual]);
    }
    const line = (tag, first, ...rest) => element(
      "tr", {}, element(tag, {}, first), ...rest.map((cell) => element(tag, { className: "number" }, cell)),
    );
    return element(
      "table", { className: "typical" },
      line("th", "What is typical", "here", `of ${this.map.regions[0].name} rows`),
      ...lines.map(([name, here, usual]) => line("td", name, element("b", {}, spell(here)), spell(usual))),
    );
  }

  rowsView(rows, count) {
    const list = element("ol"), more = element("div", { className: "more" });
    const region = this.map.regions[this.map.owners[this.chosen]];
    showPaged(list, more, rows, (row) => {
      const kind = row.verdict.name === region.name ? "" : `${row.verdict.name}, `;
      const name = nameView(row, this.data.columns, element("small", {}, `${kind}score ${spell(row.score, 3)}`));
      return element("li", {}, name, this.labels?.input(row) ?? "", reasonsView(row));
    });
    const heading = rows.length < count ? `The ${countRows(rows.length)} listed` : "Its rows";
    const form = this.labels && rows.length > 1 ? this.labels.form(rows, "Label for every listed row of this node") : "";
    return [element("h4", {}, heading), form, list, more];
  }

  colourBy(choice) {
    const plane = choice === "score" ? this.map.score : this.map.planes[choice];
    this.plane = plane && { ...plane, name: this.data.columns[choice] ?? "score" };
    const scale = plane && (plane.spread ? numberColours(plane) : categoryColours(plane, this.map.palette));
    const fill = (value) => (value === null ? EMPTY_COLOUR : scale.colour(value));
    this.nodes.forEach((node, at) => {
      node.querySelector("polygon").style.fill = plane ? fill(plane.values[at]) : "";
    });
    const key = scale ? scale.key : [];
    if (plane?.values.includes(null)) key.push([choice === "score" ? "no rows" : "empty", EMPTY_COLOUR]);
    this.root.querySelector(".map").classList.toggle("by-column", Boolean(plane));
    this.root.querySelector(".regions").classList.toggle("by-column", Boolean(plane));
    this.root.querySelector(".scale").replaceChildren(...key.map(([name, colour]) => {
      const swatch = element("span", { className: "swatch" });
      swatch.style.background = colour;
      return element("li", {}, swatch, name);
    }));
    this.select(this.chosen);
  }
}
