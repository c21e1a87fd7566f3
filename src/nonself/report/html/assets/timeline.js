{
  const root = document.getElementById("timeline");
  const data = JSON.parse(root.querySelector("script").textContent);
  const overview = root.querySelector(".timeline-score"), detail = root.querySelector(".timeline-detail");
  const lines = [...root.querySelectorAll("tbody tr")], menu = root.querySelector("select");
  const HEIGHT = 150, LEFT = 56, RIGHT = 8, TOP = 6, BOTTOM = 20;
  const MINUTE = 60, HOUR = 3600, DAY = 86400;
  const TIME_STEPS = [1, 5, 15, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY];
  let lane = 0, chosen = 0;

  function add(parent, tag, attributes = {}, text = "") {
    const isDrawn = tag === "svg" || parent instanceof SVGElement;
    const node = isDrawn ? document.createElementNS(overview.namespaceURI, tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
    return parent.appendChild(node);
  }

  function roundStep(least) {
    const power = 10 ** Math.floor(Math.log10(least));
    return [1, 2, 5, 10].map((times) => times * power).find((step) => step >= least);
  }

  function multiples(step, low, high) {
    const first = Math.ceil(low / step), count = Math.min(20, Math.floor(high / step) - first + 1);
    return Array.from({ length: count }, (_, at) => +((first + at) * step).toPrecision(14));
  }

  function timeTicks(low, high, most) {
    const least = (high - low) / most;
    if (!data.isDated) return multiples(roundStep(least), low, high).map((at) => [at, at.toLocaleString("en")]);
    const step = TIME_STEPS.find((size) => size >= least) ?? DAY * roundStep(least / DAY);
    return multiples(step, low + data.offset, high + data.offset).map((local) => {
      const text = new Date(local * 1000).toISOString();
      return [local - data.offset, local % DAY ? text.slice(11, step < MINUTE ? 19 : 16) : text.slice(0, 10)];
    });
  }

  // Draw the axes, and give the functions that place a time and a value.
  function axes(svg, [first, last], [low, high], bend = (value) => value, marks = null) {
    const width = svg.clientWidth || 600;
    if (last <= first) [first, last] = [first - 1, first + 1];
    const x = (at) => +(LEFT + ((at - first) / (last - first)) * (width - LEFT - RIGHT)).toFixed(1);
    const y = (at) => +(TOP + ((bend(high) - bend(at)) / (bend(high) - bend(low))) * (HEIGHT - TOP - BOTTOM)).toFixed(1);
    svg.replaceChildren();
    svg.setAttribute("viewBox", `0 0 ${width} ${HEIGHT}`);
    for (const at of marks ?? multiples(roundStep((high - low) / 5), low, high)) {
      add(svg, "line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(at), y2: y(at) });
      add(svg, "text", { x: LEFT - 6, y: y(at) + 4, "text-anchor": "end" }, Math.abs(at) < 1e7 ? at : at.toExponential(2));
    }
    for (const [at, label] of timeTicks(first, last, width / 100)) {
      add(svg, "line", { class: "grid", x1: x(at), x2: x(at), y1: TOP, y2: HEIGHT - BOTTOM });
      if (x(at) < width - 34) add(svg, "text", { x: x(at), y: HEIGHT - 5, "text-anchor": "middle" }, label);
    }
    return [x, y];
  }

  // A line that breaks at empty values, and where the wait is far longer than most.
  function path(times, values, x, y) {
    const known = times.map((at, index) => [at, values[index]]).filter(([, value]) => value !== null);
    const waits = known.slice(1).map(([at], index) => at - known[index][0]).sort((a, b) => a - b);
    const longest = 4 * waits[Math.floor(0.9 * waits.length)];
    const step = ([at, value], index) =>
      index && at - known[index - 1][0] <= longest ? `L${x(at)} ${y(value)}` : `M${x(at)} ${y(value)}h0`;
    return known.map(step).join("");
  }

  function span(svg, incident, x, extra = "") {
    const left = Math.max(LEFT, x(incident.start) - 2), width = Math.max(4, x(incident.end) + 2 - left);
    return add(svg, "rect", { class: `span ${extra}`, x: left, width, y: TOP, height: HEIGHT - TOP - BOTTOM });
  }

  function drawOverview() {
    const scores = data.lanes[lane], times = scores.map((_, at) => data.start + (at + 0.5) * data.width);
    const high = 1.05 * Math.max(2 * data.threshold, ...scores);
    const marks = [0, 5, 10, 20, 50, 100].filter((at) => at < high);
    const ends = [data.start, data.start + scores.length * data.width];
    const [x, y] = axes(overview, ends, [0, high], (score) => Math.log1p(score / data.threshold), marks);
    add(overview, "path", { class: "seen", d: path(times, scores, x, y) });
    add(overview, "line", { class: "mark", x1: LEFT, x2: x(ends[1]), y1: y(data.threshold), y2: y(data.threshold) });
    data.incidents.forEach((incident, at) => {
      if (lane && incident.lane !== lane) return;
      const box = span(overview, incident, x, at === chosen ? "chosen" : "");
      add(box, "title", {}, `Incident ${incident.number}`);
      box.addEventListener("click", () => {
        choose(at);
        lines[at].scrollIntoView({ block: "nearest" });
      });
    });
  }

  function drawColumn(column, incident) {
    const { seen, expected, band } = column, times = column.times.map((at) => column.start + at);
    const edge = (side) => expected.map((value, at) => (value === null ? null : value + side * band[at]));
    const known = [...seen, ...edge(1), ...edge(-1)].filter((value) => value !== null);
    if (!known.length) return;
    const low = Math.min(...known), high = Math.max(...known), margin = 0.05 * (high - low) || 1;
    const figure = add(detail, "figure", { class: "chart" });
    add(figure, "figcaption", {}, column.name);
    const svg = add(figure, "svg", { role: "img", "aria-label": `${column.name} against what was expected` });
    const [x, y] = axes(svg, [times[0], Math.max(times.at(-1), incident.end)], [low - margin, high + margin]);
    const points = (side) => edge(side).flatMap((value, at) => (value === null ? [] : `${x(times[at])},${y(value)}`));
    span(svg, incident, x);
    add(svg, "polygon", { class: "band", points: [...points(1), ...points(-1).reverse()].join(" ") });
    add(svg, "path", { class: "expected", d: path(times, expected, x, y) });
    add(svg, "path", { class: "seen", d: path(times, seen, x, y) });
  }

  function choose(at) {
    chosen = at;
    lines.forEach((line, index) => {
      line.classList.toggle("chosen", index === at);
      line.hidden = lane > 0 && data.incidents[index].lane !== lane;
    });
    drawOverview();
    const incident = data.incidents[at];
    detail?.replaceChildren();
    if (!incident) return;
    add(detail, "h3", {}, `Incident ${incident.number}`);
    const legend = "Dark: what was seen. Blue: what was expected, and the band that holds most normal rows. ";
    const note = add(detail, "p", { class: "note" }, incident.columns.length ? legend : "No readings to draw. ");
    if (incident.rows) {
      const filter = `incident = ${incident.number}`;
      add(note, "a", { href: `#${new URLSearchParams({ filter })}` }, "List its alarms.");
    }
    for (const column of incident.columns) drawColumn(column, incident);
  }

  lines.forEach((line, at) => line.addEventListener("click", () => choose(at)));
  menu?.addEventListener("change", () => {
    lane = +menu.value;
    choose(data.incidents.findIndex((incident) => !lane || incident.lane === lane));
  });
  addEventListener("resize", () => choose(chosen));
  choose(0);
}
