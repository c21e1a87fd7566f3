// The table of alarms.

function showAlarms(card, data, rows, labels, mapView) {
  const alarms = sortBy(rows.filter((row) => row.isAlarm), (row) => row.score, -1);
  const table = card.querySelector("table"), search = card.querySelector(".search");
  const titles = ["Score", ...data.figures];
  const figureView = (figure, at) => {
    const cell = element("td", { className: "number" }, spell(figure, 3));
    cell.dataset.title = titles[at];
    return cell;
  };
  const placeView = (row) => {
    if (!mapView) return verdictView(row.verdict);
    const title = `Show ${row.name} on the map`, onclick = () => mapView.visit(row.node);
    return element("button", { type: "button", className: "place", title, onclick }, verdictView(row.verdict));
  };
  const view = (row) => element(
    "tr", {},
    element("td", {}, nameView(row, data.columns)),
    element("td", {}, placeView(row)),
    ...[row.score, ...row.figures].map(figureView),
    element("td", { className: "why" }, reasonsView(row)),
    ...(labels ? [element("td", {}, labels.input(row))] : []),
  );
  const show = () => {
    const wanted = search.value.trim().toLowerCase();
    const text = (row) => [row.name, row.verdict.name, row.reasons, row.label].join("\n").toLowerCase();
    const found = wanted ? alarms.filter((row) => text(row).includes(wanted)) : alarms;
    showPaged(table.tBodies[0], card.querySelector(".more"), found, view);
    const tally = element("span", { role: "status" }, `${spell(found.length)} of the listed alarms match.`);
    const form = labels && found.length ? labels.form(found, "Label for every alarm that matches") : "";
    card.querySelector(".matches").replaceChildren(...(wanted ? [tally, form] : []));
  };
  onSort(table, ({ dataset: { key } }, direction) => {
    sortBy(alarms, (row) => (key === "verdict" ? row.verdict.name : row[key] ?? row.figures[key]), direction);
    show();
  });
  search.addEventListener("input", show);
  show();
}
