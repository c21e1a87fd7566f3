// The table of alarms, its filter, and the cards that lead to it.

const MOST_PRINTED = 500;

// The table's columns. `key` is what a row sorts by, and `view` what it shows.
function alarmColumns(desk) {
  const { data, labelling } = desk;
  const number = (title, key) => ({ title, key, className: "number", view: (row) => brief(key(row)) });
  const verdict = (row) => {
    const view = verdictView(row.verdict, data.shapes);
    return data.map ? Object.assign(button("place", view, () => visitRow(desk, row)), { title: `Show ${row.name} on the map` }) : view;
  };
  return [
    { title: data.ids.join(" · ") || "Row", key: (row) => row.name, className: "row-name", view: (row) => nameView(row, data.columns) },
    { title: "Verdict", key: (row) => row.verdict.name, view: verdict },
    number("Score", (row) => row.score),
    ...data.figuresShown.map((at) => number(data.figures[at], (row) => row.figures[at])),
    data.hasPatterns && number("Pattern", (row) => row.pattern),
    data.hasTruth && { title: "True label", key: (row) => row.truth, className: "truth", view: (row) => row.truth ?? "" },
    { title: "Why", key: (row) => row.cause, className: "why", view: (row) => reasonsView(row, data.columns) },
    labelling && { title: "Your label", key: (row) => row.label, className: "labelling", view: (row) => labelling.field(row) },
  ].filter(Boolean);
}

// Keep in `desk.found` the rows that the filter leaves, and what it means or why it has no meaning.
function watchFilter(desk) {
  const { root, data, rows, state } = desk, filters = new Filters(data, rows);
  root.querySelector("#subjects").append(...filters.names.map((name) => element("option", { value: `${name} = ` })));
  // Rows stay while they are being labelled, and are filtered again after a change to many.
  const labelsSeen = () => /label/i.test(state.filter) && desk.labelling?.settled;
  state.watch(() => [state.filter, state.all, labelsSeen()], () => {
    try {
      const clauses = filters.parse(state.filter);
      const found = rows.filter((row) => (state.all || row.isAlarm) && clauses.every(({ meets }) => meets(row)));
      desk.found = { rows: found, reading: clauses.map(({ reading }) => reading).join(" and ") };
    } catch (error) {
      if (!(error instanceof FilterError)) throw error;
      desk.found = { rows: [], error: error.message };
    }
  });
}

function showAlarms(desk) {
  const { root, data, rows, state, labelling } = desk, card = root.querySelector(".alarms");
  const part = (name) => card.querySelector(name), columns = alarmColumns(desk), nAlarms = rows.filter((row) => row.isAlarm).length;
  part(".search").oninput = () => state.set({ filter: part(".search").value, shown: FIRST_ROWS });
  part(".all").onchange = () => state.set({ all: part(".all").checked ? "1" : "", shown: FIRST_ROWS });
  state.views.push(() => {
    if (part(".search").value !== state.filter) part(".search").value = state.filter;
    part(".all").checked = Boolean(state.all);
  });

  const headings = columns.map(({ title, className = "" }) => {
    const rises = () => (state.sort === title ? !state.rising : className !== "number");
    const sort = button("", title, () => state.set({ sort: title, rising: rises() ? "1" : "", shown: FIRST_ROWS }));
    return element("th", { scope: "col", className }, sort);
  });
  part("thead tr").append(...headings);
  const line = (row) => element("tr", {}, ...columns.map(({ title, className = "", view }) => {
    const cell = element("td", { className }, view(row));
    if (/number|truth/.test(className) && cell.textContent) cell.dataset.title = title;
    return cell;
  }));

  state.watch(() => [desk.found], () => {
    const { rows: found, reading } = desk.found;
    part(".matches .labelling").replaceChildren(labelling && reading && found.length ? labelling.form(found, "Label for every row that matches") : "");
  });
  state.watch(() => [desk.found, state.sort, state.rising, state.shown], () => {
    const { rows: found, reading, error } = desk.found;
    const order = columns.findLast(({ title }) => title === state.sort) ?? columns[2];
    headings.forEach((heading, at) => {
      if (columns[at] === order) heading.setAttribute("aria-sort", state.rising ? "ascending" : "descending");
      else heading.removeAttribute("aria-sort");
    });
    showSome(state, "shown", part("tbody"), part(".more"), sortBy([...found], order.key, state.rising ? 1 : -1), line);
    const [noun, listed, all] = state.all ? ["row", rows.length, data.nRows] : ["alarm", nAlarms, data.nAlarms];
    const among = counted(listed, listed < all ? `listed ${noun}` : noun);
    const matches = reading ? `${found.length.toLocaleString("en")} of ${among} where ${reading}.` : `${among}.`;
    const cut = found.length > state.shown ? ` The first ${state.shown.toLocaleString("en")} are shown.` : "";
    part(".count").textContent = error ?? matches + cut;
    part(".matches").classList.toggle("error", Boolean(error));
    part("table").hidden = !found.length;
  });

  let onScreen;
  addEventListener("beforeprint", () => state.set({ shown: Math.max((onScreen = state.shown), MOST_PRINTED) }));
  addEventListener("afterprint", () => state.set({ shown: onScreen }));
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#filter=']");
    if (!link) return;
    event.preventDefault();
    const asked = new URLSearchParams(link.getAttribute("href").slice(1));
    state.set({ filter: asked.get("filter"), all: asked.get("all") ?? "", shown: FIRST_ROWS }, true);
    card.scrollIntoView();
    part("tbody summary")?.focus({ preventScroll: true });
  });
}

function showPatterns({ root, rows, state, labelling }) {
  const shares = (values, size) => tally(values).slice(0, 3).map(([value, count]) => (
    element("div", {}, element("b", {}, value), `: ${count.toLocaleString("en")} of ${size.toLocaleString("en")}`)
  ));
  for (const line of root.querySelectorAll("[data-pattern]")) {
    const own = rows.filter((row) => row.pattern === Number(line.dataset.pattern));
    line.querySelector(".truths")?.append(...shares(own.map((row) => row.truth), own.length));
    if (!labelling || !own.length) continue;
    const given = element("div", { className: "reasons" });
    const form = labelling.form(own, `Label for pattern ${line.dataset.pattern}`, `Label ${own.length.toLocaleString("en")}`);
    line.querySelector(".labelling").append(form, given);
    state.watch(() => [labelling.labels.version], () => given.replaceChildren(...shares(own.map((row) => row.label || null), own.length)));
  }
}

function showSuggested(desk) {
  const listed = desk.data.suggested.filter(([number]) => desk.byNumber.has(number));
  desk.root.querySelector(".suggested ol")?.append(...listed.map(([number, why]) => rowItem(desk, desk.byNumber.get(number), why)));
}
