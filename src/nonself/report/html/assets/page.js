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

for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells], body = table.tBodies[0];
  for (const heading of headings) {
    const isNumber = heading.classList.contains("number");
    const key = ({ cells }) => {
      const cell = cells[heading.cellIndex];
      return isNumber ? parseFloat(cell.dataset.key?.replace("inf", "Infinity")) : cell.dataset.key ?? cell.textContent;
    };
    heading.querySelector("button").addEventListener("click", () => {
      const was = heading.getAttribute("aria-sort"), down = was ? was === "ascending" : isNumber;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", down ? "descending" : "ascending");
      body.append(...sortBy([...body.rows], key, down ? -1 : 1));
    });
  }
}
