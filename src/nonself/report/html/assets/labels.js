// The reader's labels, and the file of them that `nonself teach` takes.

// "unknown" is the verdict for what has no name, so `teach` refuses it.
function isRefused(label) {
  return label.trim().toLowerCase() === "unknown";
}

function check(input) {
  input.setCustomValidity(isRefused(input.value) ? "Give this kind a name of its own, or leave it empty." : "");
}

class Labels {
  constructor(root, data, rows) {
    Object.assign(this, { root, data, rows, unsaved: false, inputs: new WeakMap() });
    root.querySelector(".download").addEventListener("click", () => this.download());
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
    this.suggest();
  }

  field(description) {
    const input = element("input", { className: "label", placeholder: "label", ariaLabel: description });
    input.setAttribute("list", "known-labels");
    return input;
  }

  input(row) {
    const input = Object.assign(this.field(`Label for ${row.name}`), { value: row.label });
    check(input);
    this.inputs.set(input, row);
    input.addEventListener("input", () => this.set([row], input.value));
    input.addEventListener("change", () => input.reportValidity() && this.suggest());
    input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !input.reportValidity()) return;
      input.closest("tr, li").nextElementSibling?.querySelector("input.label").focus();
    });
    return input;
  }

  // One field that labels, or clears, all of `rows`.
  form(rows, description) {
    const input = Object.assign(this.field(description), { required: true });
    input.addEventListener("input", () => check(input));
    const onsubmit = (event) => {
      event.preventDefault();
      this.set(rows, input.value);
      this.suggest();
    };
    const all = `Label ${rows.length > 1 ? "all " : ""}${countRows(rows.length)}`;
    const clear = { type: "reset", className: "action quiet", onclick: () => this.set(rows, "") };
    return element(
      "form", { className: "label-all", onsubmit },
      input, element("button", { className: "action" }, all), element("button", clear, "Clear"),
    );
  }

  set(rows, label) {
    for (const row of rows) row.label = label.trim();
    for (const input of this.root.querySelectorAll("input.label")) {
      const row = this.inputs.get(input);
      if (row && input.value.trim() !== row.label) input.value = row.label;
      check(input);
    }
    const labelled = this.labelled(), nodes = new Set(labelled.map((row) => row.node));
    this.root.querySelectorAll(".node").forEach((node, at) => node.classList.toggle("labelled", nodes.has(at)));
    this.unsaved = labelled.length > 0;
    this.root.querySelector(".tally").textContent = this.unsaved ? `${countRows(labelled.length)} labelled.` : "";
    this.root.querySelector(".download").disabled = !this.unsaved;
    this.root.querySelector(".teach").classList.toggle("active", this.unsaved);
  }

  labelled() {
    return this.rows.filter((row) => row.label && !isRefused(row.label));
  }

  suggest() {
    const known = this.data.verdicts.filter((verdict) => verdict.kind !== "unknown");
    const names = new Set([...known.map((verdict) => verdict.name), ...this.labelled().map((row) => row.label)]);
    this.root.querySelector("datalist").replaceChildren(...[...names].map((value) => element("option", { value })));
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

  download() {
    const href = URL.createObjectURL(new Blob([this.csv()], { type: "text/csv" }));
    element("a", { href, download: "labels.csv" }).click();
    this.unsaved = false;
  }
}
