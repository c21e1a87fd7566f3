"use strict";

const collator = new Intl.Collator("en", { numeric: true, sensitivity: "base" });

// Sort in place by `key`. Empty keys come last in either direction.
function sortBy(items, key, direction) {
  const empty = (value) => value === null || value === "" || Number.isNaN(value);
  const keys = new Map(items.map((item) => [item, key(item)]));
  return items.sort((first, second) => {
    const a = keys.get(first), b = keys.get(second);
    if (empty(a) || empty(b)) return empty(a) - empty(b);
    return direction * (typeof a === "number" ? (a > b) - (a < b) : collator.compare(a, b));
  });
}

// Call `sort(heading, direction)` when a heading of the table is pressed.
function onSort(table, sort) {
  const headings = [...table.tHead.rows[0].cells];
  for (const heading of headings) {
    heading.querySelector("button")?.addEventListener("click", () => {
      const was = heading.getAttribute("aria-sort");
      const down = was ? was === "ascending" : heading.classList.contains("number");
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", down ? "descending" : "ascending");
      sort(heading, down ? -1 : 1);
    });
  }
}

for (const table of document.querySelectorAll("table.sortable")) {
  onSort(table, (heading, direction) => {
    const key = (row) => {
      const cell = row.cells[heading.cellIndex];
      if (!heading.classList.contains("number")) return cell.dataset.key ?? cell.textContent;
      return parseFloat(cell.dataset.key?.replace("inf", "Infinity"));
    };
    const body = table.tBodies[0];
    for (const row of sortBy([...body.rows], key, direction)) body.append(row);
  });
}
