// The selected node: what is typical of it, and its rows.

const WIDEST_VALUE = 11; // letters: a longer one gets a line of its own

function typicalView(desk, node) {
  const { columns, map } = desk.data, plane = chosenPlane(desk);
  const lines = map.standouts[node].map(([at, ...rest]) => [columns[at], ...rest]);
  if (plane && !lines.some(([name]) => name === plane.name)) lines.push([plane.name, plane.values[node], plane.usual]);
  const line = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const name = (text, share) => element("span", {}, text, " ", share ? element("mark", {}, `a reason in ${brief(100 * share)}%`) : "");
  const usualRows = `of ${map.regions[0].name} rows`;
  const view = ([text, here, usual, share]) => {
    const bold = element("b", {}, spell(here));
    if (Math.max(spell(here).length, spell(usual).length) <= WIDEST_VALUE) return line("td", name(text, share), bold, spell(usual));
    const parts = [element("div", {}, "here: ", bold), element("div", {}, `${usualRows}: ${spell(usual)}`)];
    return element("tr", {}, element("td", { colSpan: 3 }, name(text, share), ...parts));
  };
  return element(
    "table", { className: "typical" },
    line("th", "What is typical", "here", usualRows),
    ...lines.map(view),
  );
}

function showPanel(desk) {
  const { root, data, rows, state, labelling } = desk, panel = root.querySelector(".panel");
  state.watch(() => [state.node, state.row, state.colour, state.shownOfNode], () => {
    const node = chosenNode(desk), count = data.map.counts[node], region = data.map.regions[data.map.owners[node]];
    const about = data.map.exact || !count ? "" : "about ";
    const heading = element("h3", {}, verdictView(region, data.shapes), `: ${about}${counted(count)}`, element("small", {}, `node ${node + 1}`));
    panel.replaceChildren(heading, ...(count ? [typicalView(desk, node)] : []));
    const isPressed = (row) => String(row.number) === state.row;
    const own = rows.filter((row) => row.node === node).sort((first, second) => isPressed(second) - isPressed(first));
    if (!own.length) return;
    const list = element("ol", { className: "row-list" }), more = element("div", { className: "more" });
    const form = labelling && own.length > 1 ? labelling.form(own, "Label for every listed row of this node") : "";
    panel.append(element("h4", {}, own.length < count ? `The ${counted(own.length)} listed` : "Its rows"), form, list, more);
    showSome(state, "shownOfNode", list, more, own, (row) => {
      const kind = row.verdict.name === region.name ? "" : `${row.verdict.name}, `;
      return Object.assign(rowItem(desk, row, `${kind}score ${brief(row.score)}`), { className: isPressed(row) ? "pressed" : "" });
    });
    panel.scrollTop = 0;
  });
}

// Select a row's node, and bring the row into sight.
function visitRow({ root, state }, row) {
  state.set({ node: String(row.node + 1), row: String(row.number), shownOfNode: FIRST_ROWS }, true);
  root.querySelector(".map-card").scrollIntoView();
  root.querySelector(".pressed").scrollIntoView({ block: "nearest" });
  root.querySelector(".pressed summary").focus({ preventScroll: true });
}
