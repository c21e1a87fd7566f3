// The reader's labels: kept across reloads, undone step by step, and written for `nonself teach`.

// "unknown" is the verdict for what has no name, so `teach` refuses it.
function isRefused(label) {
  return fold(label) === "unknown";
}

// FNV-1a. It lets the browser's storage know a row again without holding its cells.
function fingerprint(value) {
  let hash = 0x811c9dc5;
  for (const letter of JSON.stringify(value)) hash = Math.imul(hash ^ letter.codePointAt(0), 0x01000193);
  return (hash >>> 0).toString(36);
}

class Labels {
  constructor(data, rows, changed) {
    Object.assign(this, { data, rows, changed, steps: [], version: 0, file: null, isStored: true });
    this.key = `nonself labels ${fingerprint([data.columns, data.ids, data.nRows])}`;
    this.restore();
    addEventListener("storage", ({ key }) => {
      if (key !== this.key) return;
      this.restore();
      changed();
    });
    addEventListener("beforeunload", (event) => {
      if (!this.isStored && this.labelled().length && !this.isDownloaded()) event.preventDefault();
    });
  }

  labelled() {
    return this.rows.filter((row) => row.label);
  }

  // Give `rows` a label, or "" for none. Changes in a row with the same `run` are undone together.
  set(rows, label, run = Symbol()) {
    const changes = rows.filter((row) => row.label !== label);
    if (!changes.length) return;
    if (this.steps.at(-1)?.run !== run) this.steps.push({ run, before: changes.map((row) => [row, row.label]) });
    this.apply(changes.map((row) => [row, label]));
  }

  undo() {
    const { before } = this.steps.pop();
    this.apply(before);
    return before.length;
  }

  apply(changes) {
    for (const [row, label] of changes) row.label = label;
    this.version += 1;
    // What is stored may also hold rows that only another page on this table lists.
    this.withStorage((stored) => {
      for (const [row, label] of changes) stored[this.nameOf(row)] = label || undefined;
      localStorage.setItem(this.key, JSON.stringify(stored));
    });
  }

  restore() {
    this.withStorage((stored) => {
      const numbers = new Set(Object.keys(stored).map((name) => parseInt(name)));
      for (const row of this.rows) row.label = (numbers.has(row.number) && stored[this.nameOf(row)]) || "";
    });
    this.version += 1;
  }

  withStorage(use) {
    try {
      use(JSON.parse(localStorage.getItem(this.key) ?? "{}"));
    } catch {
      this.isStored = false; // turned off, or full
    }
  }

  nameOf(row) {
    return (row.storedAs ??= `${row.number} ${fingerprint([row.ids, row.cells])}`);
  }

  csv() {
    const { label, ids } = this.data.download;
    const formula = new RegExp(this.data.download.formula);
    const quote = (cell) => {
      if (typeof cell !== "string" || cell === "-inf") return cell ?? "";
      return `"${(formula.test(cell) ? "'" : "") + cell.replaceAll('"', '""')}"`;
    };
    const header = [...ids.map((at) => this.data.ids[at]), ...this.data.columns, label];
    const lines = this.labelled()
      .sort((first, second) => first.number - second.number)
      .map((row) => [...ids.map((at) => row.ids[at]), ...row.cells, row.label]);
    // The byte-order mark tells a spreadsheet that the file is UTF-8.
    return "\ufeff" + [header, ...lines].map((cells) => cells.map(quote).join(",") + "\r\n").join("");
  }

  // A browser renames a file whose name is taken, and the command shown would teach the older one.
  download() {
    const local = new Date(Date.now() - 60_000 * new Date().getTimezoneOffset()).toISOString();
    const name = `labels-${local.slice(0, 23).replace(/[-:]/g, "").replace(/[T.]/g, "-")}.csv`;
    const href = URL.createObjectURL(new Blob([this.csv()], { type: "text/csv" }));
    element("a", { href, download: name }).click();
    this.file = { name, version: this.version };
  }

  isDownloaded() {
    return this.file?.version === this.version;
  }
}
