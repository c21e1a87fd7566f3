// The list of firms, its search, and the view of one firm. Users' text goes in as text nodes only.
{
  const PAGE = 20;
  const root = document.querySelector(".firms");
  const { firms, years, measures, listed, threshold } = JSON.parse(root.querySelector("script").textContent);
  const [search, hideFailed] = root.querySelectorAll("input");
  const [choice, table, dialog, more, count] =
    ["select", "table", "dialog", ".more-firms", ".firm-count"].map((name) => root.querySelector(name));
  const TONES = { warning: "alarm", sound: "good", undefined: "warning" };
  const ZONES = { s: "safe", g: "grey", d: "distress" };
  const lead = measures[listed[0]];

  const make = (tag, className, ...children) => {
    const node = document.createElement(tag);
    if (className) node.className = className;
    node.append(...children.filter((child) => child || child === 0));
    return node;
  };
  const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const last = (firm) => firms.end[firm] - 1;
  const rowsOf = (firm) => {
    const start = firms.end[firm - 1] ?? 0;
    return Array.from({ length: firms.end[firm] - start }, (_, at) => start + at);
  };
  const yearBefore = (firm) => rowsOf(firm).find((row) => years[row] === years[last(firm)] - 1);

  function spell(measure, row) {
    const value = measure.values[row] ?? null;
    if (value === null) return "";
    const size = Math.abs(value);
    if (measure.form === "chance") return `${Number((100 * value).toPrecision(size < 0.1 ? 2 : 3))}%`;
    if (measure.form === "share") return `${(100 * value).toFixed(size < 10 ? 1 : 0)}%`;
    const digits = measure.form === "whole" || size >= 1000 ? 0 : 2;
    return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  }

  function figure(measure, row) {
    const zone = ZONES[measure.zones?.[row]];
    return make("td", `number ${zone ?? ""}`, spell(measure, row), zone && make("small", "", zone));
  }

  function badges(firm) {
    const verdict = firms.verdict?.[firm];
    return [
      verdict && make("span", `badge ${TONES[verdict]}`, verdict === "undefined" ? "not judged" : verdict),
      firms.failed[firm] && make("span", "badge alarm", "failed"),
      firms.standing[firm] === "stale" && make("span", "badge", "stale"),
    ].filter(Boolean);
  }

  function reasons(firm, withNotes) {
    const cautions = [firms.scope?.[firm], firms.checks?.[firm], withNotes && firms.notes?.[firm]];
    return make("ul", "",
      ...(firms.reasons?.[firm] ?? []).map((text) => make("li", "", text)),
      ...cautions.filter(Boolean).map((text) => make("li", "caution", text)));
  }

  // The probability on a log scale. A missing year breaks the line.
  function path(firm) {
    const draw = (tag, attributes) => {
      const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
      for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
      return node;
    };
    const end = years[last(firm)], span = 9;
    const rows = rowsOf(firm).filter((row) => lead.values[row] !== null && years[row] >= end - span);
    if (end === null || rows.length < 2) return null;
    const x = (row) => 116 - (112 * (end - years[row])) / span;
    const y = (value) => 4 - 6 * Math.log10(Math.max(value, 1e-4));
    const colour = firms.verdict[firm] === "warning" ? "#d55e00" : "#0072b2";
    const steps = rows.map((row, at) =>
      `${years[row] === years[rows[at - 1]] + 1 ? "L" : "M"}${x(row)},${y(lead.values[row])}`);
    const svg = draw("svg", { class: "sparkline", viewBox: "0 0 120 32", "aria-hidden": "true" });
    svg.append(
      draw("path", { class: "mark", d: `M0,${y(threshold)}H120` }),
      draw("path", { class: "line", d: steps.join(""), stroke: colour }),
      ...rows.map((row) => draw("circle", { cx: x(row), cy: y(lead.values[row]), r: 2, fill: colour })));
    return svg;
  }

  function open(firm) {
    const rows = rowsOf(firm), before = yearBefore(firm);
    const close = make("button", "", "Close");
    close.addEventListener("click", () => dialog.close());
    const tiles = measures.filter((one) => one.tile && one.values[last(firm)] !== null).map((one) =>
      make("div", "tile", make("dt", "", one.title), make("dd", "figure", spell(one, last(firm))),
        make("dd", "note", spell(one, before) && `${spell(one, before)} in ${years[before]}`)));
    const lines = measures.filter((one) => rows.some((row) => one.values[row] !== null)).map((one) =>
      make("tr", "", make("td", "", one.title), ...rows.map((row) => figure(one, row))));
    const head = make("tr", "", make("th", ""), ...rows.map((row) => make("th", "number", years[row])));
    const scroll = make("div", "scroll whole", make("table", "by-year", make("thead", "", head), make("tbody", "", ...lines)));
    const about = [years[last(firm)], `row ${firms.row[firm].toLocaleString("en")} of the table`];
    if (firms.model?.[firm]) about.push(`reference model: ${firms.model[firm]}`);
    const why = reasons(firm, true);
    dialog.replaceChildren(make("div", "",
      make("header", "", make("div", "", make("h2", "", firms.firm[firm], " ", ...badges(firm)),
        make("p", "", about.filter(Boolean).join(" · "))), close),
      make("dl", "tiles", ...tiles),
      ...(why.children.length ? [make("h3", "", "Why"), why] : []),
      make("h3", "", "By year"), scroll));
    dialog.showModal();
    scroll.scrollLeft = scroll.scrollWidth;
  }

  const ofMeasure = (measure, title, rowOf) => ({
    title, kind: "number", key: (firm) => measure.values[rowOf(firm)] ?? null,
    cell: (firm) => figure(measure, rowOf(firm)),
  });
  const hasYears = years.some((year) => year !== null), hasPast = years.length > firms.end.length;
  const columns = [
    { title: "Firm", key: (firm) => firms.firm[firm],
      cell: (firm) => make("td", "name", make("button", "", firms.firm[firm]), ...badges(firm)) },
    hasYears && { title: "Year", kind: "number", key: (firm) => years[last(firm)],
      cell: (firm) => make("td", "number", years[last(firm)]) },
    ...listed.flatMap((at) => [
      ofMeasure(measures[at], measures[at].title, last),
      hasPast && at === listed[0] && ofMeasure(lead, "Year before", yearBefore),
    ]),
    hasPast && threshold && { title: "Path", cell: (firm) => make("td", "path", path(firm)) },
    firms.reasons && { title: "Reasons", cell: (firm) => make("td", "why", reasons(firm)) },
  ].filter(Boolean);

  const isCurrent = (firm) => firms.standing[firm] === "current";
  const order = [...firms.end.keys()], names = firms.firm.map(plain);
  const views = Object.entries({
    "With a warning": (firm) => isCurrent(firm) && firms.verdict?.[firm] === "warning",
    "All current firms": isCurrent,
    "Not judged": (firm) => isCurrent(firm) && firms.verdict?.[firm] === "undefined",
    "Outside the model's scope": (firm) => isCurrent(firm) && firms.scope?.[firm],
    "Failed earlier": (firm) => firms.standing[firm] === "failed",
    "Stopped reporting": (firm) => firms.standing[firm] === "stale",
    "Every firm": () => true,
  }).filter(([, holds]) => order.some(holds));
  choice.append(...views.map(([title, holds]) =>
    make("option", "", `${title} (${order.filter(holds).length.toLocaleString("en")})`)));
  hideFailed.parentElement.hidden = !order.some((firm) => isCurrent(firm) && firms.failed[firm]);

  let shown = PAGE;
  function show() {
    const words = plain(search.value).split(/\s+/).filter(Boolean);
    const holds = words.length
      ? (firm) => words.every((word) => names[firm].includes(word))
      : (firm) => views[choice.selectedIndex][1](firm) && !(hideFailed.checked && firms.failed[firm]);
    const isExact = (firm) => names[firm] === words.join(" ");
    const found = order.filter(holds);
    if (words.length) found.sort((a, b) => isExact(b) - isExact(a));
    choice.disabled = words.length > 0;
    table.tBodies[0].replaceChildren(...found.slice(0, shown).map((firm) => {
      const row = make("tr", "", ...columns.map((column) => column.cell(firm)));
      columns.forEach((column, at) => (row.cells[at].dataset.title = column.title));
      row.addEventListener("click", () => open(firm));
      return row;
    }));
    const total = found.length.toLocaleString("en");
    count.textContent = found.length
      ? `${Math.min(shown, found.length).toLocaleString("en")} of ${total}. Press a firm to see its years.`
      : "No firm matches.";
    more.hidden = found.length <= shown;
  }

  const headings = columns.map((column) => {
    const heading = make("th", column.kind, column.key ? make("button", "", column.title) : column.title);
    heading.querySelector("button")?.addEventListener("click", () => {
      const down = heading.ariaSort ? heading.ariaSort === "ascending" : Boolean(column.kind);
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = down ? "descending" : "ascending";
      sortBy(order, column.key, down ? -1 : 1);
      show();
    });
    return heading;
  });
  table.tHead.rows[0].append(...headings);
  for (const control of [search, choice, hideFailed]) {
    control.addEventListener("input", () => {
      shown = PAGE;
      show();
    });
  }
  more.addEventListener("click", () => {
    shown *= 4;
    show();
  });
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  show();
}
