// Filters: clauses joined by "and", each a bare value or a column, a test and a value.

class FilterError extends Error {}

const TESTS = {
  "is not": "is not", "!=": "is not", "<>": "is not", "≠": "is not",
  "at least": "at least", ">=": "at least", "≥": "at least",
  "at most": "at most", "<=": "at most", "≤": "at most",
  above: "above", ">": "above", below: "below", "<": "below",
  contains: "contains", "==": "is", "=": "is", ":": "is", is: "is",
};
const SPELLINGS = Object.keys(TESTS).map((test) => (/\w/.test(test) ? `${test}\\b` : test)).join("|");
const TEST = new RegExp(`^\\s*(?:is (?=above|below|at least|at most))?(${SPELLINGS})\\s*(.*)$`, "s");
const ORDERS = { above: (gap) => gap > 0, below: (gap) => gap < 0, "at least": (gap) => gap >= 0, "at most": (gap) => gap <= 0 };

const folded = new Map();
function fold(text) {
  let plain = folded.get(text);
  if (plain === undefined) folded.set(text, (plain = text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim()));
  return plain;
}

// The number that `text` spells, or NaN.
function numberIn(words) {
  const text = words.replace(/ ?\p{Sc} ?/u, "");
  const plain = /^-?\d{1,3}(,\d{3})+(\.\d+)?%?$/.test(text) ? text.replaceAll(",", "") : text;
  if (!/^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?%?|inf)$/.test(plain)) return NaN;
  return Number(plain.replace("inf", "Infinity").replace(/%$/, "e-2"));
}

// A test of one cell against `words`.
function cellTest(test, words) {
  const text = words.replace(/^["“](.*)["”]$/s, "$1"), number = numberIn(text);
  if (test === "contains") return (cell) => cell !== null && fold(String(cell)).includes(text);
  if (test in ORDERS) {
    return (cell) => {
      if (cell === null) return false;
      const amount = typeof cell === "number" ? cell : numberIn(cell);
      // Text is ordered only against text, as dates are.
      if (Number.isNaN(number) !== Number.isNaN(amount)) return false;
      return ORDERS[test](Number.isNaN(number) ? collator.compare(cell, text) : (amount > number) - (amount < number));
    };
  }
  const asksForEmpty = words === "empty";
  const equals = (cell) => (typeof cell === "number" ? cell === number : cell === null ? asksForEmpty : fold(cell) === text);
  return test === "is" ? equals : (cell) => !equals(cell);
}

// Whether a cell, the verdict or a label of `row` passes `test`.
function hasValue(row, test) {
  return row.cells.some(test) || row.ids.some(test) || [row.verdict.name, row.label, row.truth].some((text) => text && test(text));
}

class Filters {
  constructor(data, rows) {
    const own = [
      ...data.columns.map((name, at) => [name, (row) => row.cells[at]]),
      ...data.ids.map((name, at) => [name, (row) => row.ids[at]]),
    ];
    const ours = [
      ["verdict", (row) => row.verdict.name],
      ["pattern", (row) => row.pattern],
      ["node", (row) => row.node + 1],
      ["row", (row) => row.number],
      ["score", (row) => row.score],
      ["label", (row) => row.label || null],
      ["true label", (row) => row.truth],
      ["first reason", (row) => row.cause],
      ...data.figures.map((name, at) => [name.toLowerCase(), (row) => row.figures[at]]),
    ];
    this.rows = rows;
    this.names = [...own, ...ours].map(([name]) => name);
    // The table's own columns win. With "the" in front, ours can still be reached.
    const all = [...own, ...ours, ...ours.map(([name, cell]) => [name, cell, "the "])];
    this.subjects = sortBy(all.map(([name, cell, article = ""]) => ({ name, key: article + fold(name), cell })), ({ key }) => key.length, -1);
  }

  // The clauses of a filter, each with `reading`, its meaning in words, and `meets`, a test of a row.
  parse(filter) {
    const pieces = fold(filter).split(/ and (?=(?:[^"]*"[^"]*")*[^"]*$)/).filter(Boolean), clauses = [];
    while (pieces.length) {
      // "and" may also be part of a column's name, or of a value that some row has.
      let length = Math.min(pieces.length, 4);
      const joined = () => pieces.slice(0, length).join(" and ");
      while (length > 1 && !this.isOneClause(joined())) length -= 1;
      clauses.push(this.clause(joined(), clauses.at(-1)?.subject));
      pieces.splice(0, length);
    }
    return clauses;
  }

  isOneClause(text) {
    const { subject, words } = this.split(text);
    if (subject && !words.includes(" and ")) return true;
    const equals = cellTest("is", words);
    return this.rows.some((row) => (subject ? equals(subject.cell(row)) : hasValue(row, equals)));
  }

  split(text, earlier) {
    for (const subject of [...this.subjects, ...(earlier ? [{ ...earlier, key: "" }] : [])]) {
      const rest = text.startsWith(subject.key) && text.slice(subject.key.length);
      const found = rest && !(subject.key && /^[a-z]/.test(rest)) && rest.match(TEST);
      if (found) return { subject, test: TESTS[found[1]], words: found[2] };
    }
    return { words: text };
  }

  clause(text, earlier) {
    const { subject, test, words } = this.split(text, earlier);
    if (!subject) return this.bareValue(text);
    if (!words) throw new FilterError(`Give a value after “${text}”.`);
    const range = test === "is" && words.match(/^([^"“\s]+?)(?: ?\.\. ?| to )(\S+)$/);
    // A category may itself read "18 to 25".
    const isCategory = () => this.rows.some((row) => fold(String(subject.cell(row))) === words);
    const isRange = range && range.slice(1).every((end) => /\d/.test(end)) && !isCategory();
    const tests = isRange ? [["at least", range[1]], ["at most", range[2]]] : [[test, words]];
    const isNumeric = test !== "contains" && this.rows.some((row) => typeof subject.cell(row) === "number");
    for (const [, value] of tests) {
      if (isNumeric && value !== "empty" && Number.isNaN(numberIn(value))) {
        throw new FilterError(`${subject.name} holds numbers such as 1.5, and “${value}” is not one.`);
      }
    }
    const checks = tests.map((pair) => cellTest(...pair));
    return {
      subject,
      reading: `${subject.name} ${tests.map(([name, value]) => `${/^(is|contains)/.test(name) ? "" : "is "}${name} ${value}`).join(" and ")}`,
      meets: (row) => checks.every((check) => check(subject.cell(row))),
    };
  }

  // A whole cell. Only if no row has such a cell is it looked for within names and sequences.
  bareValue(text) {
    const equals = cellTest("is", text), contains = cellTest("contains", text);
    const isCell = (row) => hasValue(row, equals);
    if (/^row \d+$/.test(text)) return this.clause(`the row = ${text.slice(4)}`);
    if (this.rows.some(isCell)) return { reading: `a cell is ${text}`, meets: isCell };
    const isInName = (row) => row.ids.some(contains) || Boolean(row.excerpt && contains(row.cells.at(-1)));
    if (this.rows.some(isInName)) return { reading: `the name${this.rows[0].excerpt ? " or sequence" : ""} contains ${text}`, meets: isInName };
    const asked = text.match(/^(.*?) ?(?:[!<>=]| is | above | below )/);
    if (asked) throw new FilterError(`No column is named “${asked[1]}”.`);
    return { reading: `a cell is ${text}`, meets: isCell };
  }
}
