// The fields that give labels, and the bar that counts, undoes and downloads them.

const MOST_COUNTS = 12;

class Labelling {
  constructor(root, data, rows, state) {
    Object.assign(this, { root, data, state, bar: root.querySelector(".teach"), owners: new WeakMap(), said: [] });
    this.labels = new Labels(data, rows, () => state.draw());
    this.bar.querySelector(".undo").onclick = () => this.say(`Undone for ${counted(this.labels.undo())}.`);
    this.bar.querySelector(".download").onclick = () => {
      this.labels.download();
      this.say();
    };
  }

  // A change that is worth a word is also `settled`: filters on labels follow it.
  say(...said) {
    this.said = said;
    if (said.length) this.settled = this.labels.version;
    this.state.draw();
  }

  input(description) {
    const input = element("input", { className: "label", placeholder: "label", ariaLabel: description, autocomplete: "off" });
    input.setAttribute("list", "known-labels");
    input.addEventListener("input", () => {
      input.setCustomValidity(isRefused(input.value) ? "Give this kind a name of its own, or leave it empty." : "");
    });
    return input;
  }

  // The field of one row. Enter moves to the next, and from the last to the download.
  field(row) {
    const input = Object.assign(this.input(`Label for ${row.name}`), { value: row.label });
    let run, before;
    this.owners.set(input, row);
    input.addEventListener("focus", () => ([run, before] = [Symbol(), row.label]));
    input.addEventListener("input", () => {
      this.labels.set([row], isRefused(input.value) ? before : input.value.trim(), run);
      this.say();
      input.scrollIntoView({ block: "nearest" });
    });
    input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !input.reportValidity()) return;
      event.preventDefault();
      const item = input.closest("tr, li"), holder = item.closest(".panel, .card");
      const at = [...item.parentElement.children].indexOf(item);
      if (!item.nextElementSibling) holder.querySelector(".more button")?.click();
      const next = holder.querySelector("tbody:has(input), ol").children[at + 1];
      (next?.querySelector("input.label") ?? this.bar.querySelector(".download")).focus();
    });
    return input;
  }

  // One field for all of `rows`. It leaves earlier labels as they are, unless asked again.
  form(rows, description, action = `Label ${rows.length > 1 ? "all " : ""}${counted(rows.length)}`) {
    const input = Object.assign(this.input(description), { required: true, pattern: ".*\\S.*", title: "Type a label." });
    const submit = element("button", { className: "action" }, action);
    const give = (chosen, label, ...more) => {
      this.labels.set(chosen, label);
      this.say(label ? `Labelled ${counted(chosen.length)} “${label}”.` : `Removed ${counted(chosen.length, "label")}.`, ...more);
    };
    const onsubmit = (event) => {
      event.preventDefault();
      const label = input.value.trim(), others = rows.filter((row) => row.label && fold(row.label) !== fold(label));
      const replace = button("action quiet", "Replace them too", () => give(others, label));
      submit.focus();
      input.value = "";
      give(rows.filter((row) => !row.label), label, ...(others.length ? [` Kept ${counted(others.length, "earlier label")}. `, replace] : []));
    };
    const clear = button("action quiet", "Clear", () => give(rows.filter((row) => row.label), ""));
    return element("form", { className: "label-all", onsubmit }, input, submit, clear);
  }

  draw() {
    const { labels, bar } = this, labelled = labels.labelled(), part = (name) => bar.querySelector(name);
    for (const input of this.root.querySelectorAll("input.label:not(:focus)")) {
      if (!this.owners.has(input)) continue;
      input.value = this.owners.get(input).label;
      input.setCustomValidity("");
    }
    const counts = tally(labelled.map((row) => row.label));
    const link = ([label, count]) => filterLink(`the label = "${label}"`, `${label} ${count.toLocaleString("en")}`, "1");
    part(".tally").textContent = labelled.length ? `${counted(labelled.length)} labelled.` : "";
    part(".label-counts").replaceChildren(...counts.slice(0, MOST_COUNTS).map(link), counts.length > MOST_COUNTS ? "…" : "");
    part(".said").replaceChildren(...this.said);
    part(".next").replaceChildren(...this.nextStep(labelled.length));
    part(".undo").disabled = !labels.steps.length;
    part(".download").disabled = !labelled.length;
    bar.classList.toggle("active", labelled.length + labels.steps.length > 0);
    document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`);
    const known = this.data.verdicts.filter(({ kind }) => kind !== "unknown").map(({ name }) => name);
    // Half a word in the field being typed in is no suggestion.
    if (document.activeElement.matches("input.label") && part("datalist").children.length) return;
    const names = new Set([...known, ...counts.map(([label]) => label)]);
    part("datalist").replaceChildren(...[...names].map((value) => element("option", { value })));
  }

  nextStep(count) {
    const { labels } = this;
    if (!count) return ["To teach the model, label some rows and download the labels."];
    if (labels.isDownloaded()) {
      const command = `nonself teach ${this.bar.dataset.model} ${labels.file.name} --label ${this.data.download.label}`;
      return ["Now run ", element("code", {}, command)];
    }
    if (!labels.isStored) return ["This browser cannot keep labels: download them before you leave."];
    return labels.file ? ["The labels have changed since the last download."] : [];
  }
}
