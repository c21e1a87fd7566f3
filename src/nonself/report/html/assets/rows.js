// How rows are shown. Users' text enters the page only as text nodes.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(className, text, onclick) {
  return element("button", { type: "button", className, onclick }, text);
}

// A cell as it is. It may be a year or a code, so its digits are not grouped.
function spell(value) {
  return String(value ?? "empty");
}

// A figure of ours, to a few digits.
function brief(value, digits = 3) {
  if (typeof value !== "number") return value ?? "";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-5)) return value.toExponential(2);
  return spell(size >= 10 ** (digits - 1) ? Math.round(value) : Number(value.toPrecision(digits)));
}

function counted(count, noun = "row") {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// Each distinct value with how often it comes, the commonest first.
function tally(values) {
  const counts = new Map();
  for (const value of values) if (value !== null) counts.set(value, (counts.get(value) ?? 0) + 1);
  return sortBy([...counts], ([, count]) => count, -1);
}

function readRows(data) {
  const rows = data.rows.map(([number, verdict, pattern, node, score, figures, reasons, cause, ids, cells, truth, excerpt]) => ({
    number, node, score, figures, reasons, cause, ids, cells, truth, excerpt,
    isAlarm: verdict > 0,
    verdict: data.verdicts[verdict],
    pattern: pattern || null,
    name: ids.filter(Boolean).join(" · ") || `Row ${number}`,
    label: "",
  }));
  return rows.sort((first, second) => second.score - first.score || first.number - second.number);
}

function filterLink(filter, text, all = "") {
  return element("a", { href: `#${new URLSearchParams({ filter, all })}` }, text);
}

function verdictView(verdict, shapes) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const mark = make("svg"), path = mark.appendChild(make("path"));
  mark.setAttribute("viewBox", "-1.4 -1.4 2.8 2.8");
  path.setAttribute("d", shapes[verdict.shape]);
  path.setAttribute("fill", verdict.colour);
  return element("span", { className: "verdict" }, mark, verdict.name);
}

function reasonsView(row, columns) {
  const lines = row.reasons.map(([column, words]) => element("div", {}, element("b", {}, columns[column] ?? ""), words));
  if (row.excerpt) {
    const [before, foreign, after] = row.excerpt;
    lines.unshift(element("div", { className: "sequence" }, before, element("mark", {}, foreign), after));
  }
  return element("div", { className: "reasons" }, ...lines);
}

// A row's name, which opens to show all its cells.
function nameView(row, columns, ...beside) {
  const view = element("details", {}, element("summary", {}, row.name, ...beside));
  const fill = () => {
    const list = element("dl", {}, element("dt", {}, "row"), element("dd", {}, row.number));
    columns.forEach((name, at) => list.append(element("dt", {}, name), element("dd", {}, spell(row.cells[at]))));
    view.append(list);
  };
  view.addEventListener("toggle", fill, { once: true });
  return view;
}

// A row as an item of a narrow list, with a remark beside its name.
function rowItem({ data, labelling }, row, remark) {
  const truth = row.truth === null ? "" : `, truly ${row.truth}`;
  const name = nameView(row, data.columns, element("small", {}, remark + truth));
  return element("li", {}, name, labelling?.field(row) ?? "", reasonsView(row, data.columns));
}

// Fill `list` with as many `rows` as `state[counter]` says, and `more` with a button for the next.
function showSome(state, counter, list, more, rows, view) {
  const count = state[counter], left = rows.length - count;
  const onclick = () => {
    const holder = list.parentElement;
    state.set({ [counter]: count + MORE_ROWS });
    holder.querySelectorAll("summary")[count].focus();
  };
  list.replaceChildren(...rows.slice(0, count).map(view));
  more.replaceChildren(...(left > 0 ? [button("action", `Show more (${left.toLocaleString("en")} left)`, onclick)] : []));
}
