// How rows are shown. Users' text enters the page only as text nodes.

const FIRST_ROWS = 10, PAGE_ROWS = 100;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function spell(value, most = 4) {
  if (value === null) return "empty";
  if (typeof value === "string") return value;
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-5)) return value.toExponential(2);
  const digits = size >= 10 ** (most - 1) ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: most };
  return value.toLocaleString("en", digits);
}

function countRows(count) {
  return `${spell(count)} ${count === 1 ? "row" : "rows"}`;
}

function readRows(data) {
  return data.rows.map(([number, verdict, node, score, figures, reasons, ids, cells]) => ({
    number, node, score, figures, reasons, ids, cells,
    isAlarm: verdict > 0,
    verdict: data.verdicts[verdict],
    name: ids.filter(Boolean).join(" · ") || `Row ${number}`,
    label: "",
  }));
}

function verdictView(verdict) {
  const view = element("span", { className: `verdict ${verdict.kind}` }, verdict.name);
  view.style.setProperty("--colour", verdict.colour);
  return view;
}

function reasonsView(row) {
  const lines = row.reasons.split(/(?<=\)); /).map((reason) => {
    const parts = reason.match(/^(.*?) = (.*) (\(expected .*\))$/s);
    if (!parts) return element("div", {}, reason);
    const [, column, seen, expected] = parts;
    return element("div", {}, element("span", {}, column), " = ", element("b", {}, seen), " ", expected);
  });
  return element("div", { className: "reasons" }, ...lines);
}

// A row's name, which opens to show all its cells.
function nameView(row, columns, ...beside) {
  const view = element("details", {}, element("summary", {}, row.name, ...beside));
  const fill = () => {
    const list = element("dl", {}, element("dt", {}, "row"), element("dd", {}, row.number));
    columns.forEach((name, at) => {
      list.append(element("dt", {}, name), element("dd", {}, row.cells[at] ?? "empty"));
    });
    view.append(list);
  };
  view.addEventListener("toggle", fill, { once: true });
  return view;
}

// Fill `list` a page at a time, with a button in `more` for the next page.
function showPaged(list, more, rows, view) {
  const show = (count) => {
    const shown = list.children.length, views = rows.slice(shown, shown + count).map(view);
    list.append(...views);
    const left = rows.length - list.children.length;
    button.textContent = `Show more (${spell(left)} left)`;
    if (!left) more.replaceChildren();
    return views[0];
  };
  const onclick = () => show(PAGE_ROWS).querySelector("summary").focus();
  const button = element("button", { type: "button", className: "action", onclick });
  list.replaceChildren();
  more.replaceChildren(button);
  show(FIRST_ROWS);
}
