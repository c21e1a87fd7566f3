// What the reader has chosen. Every view is drawn from it, and the address keeps it for Back and reload.

const FIRST_ROWS = 10, MORE_ROWS = 100;
const VIEW = { filter: "", all: "", sort: "Score", rising: "", colour: "", node: "", row: "" };

class State {
  constructor(usesAddress) {
    Object.assign(this, VIEW, { usesAddress, views: [], shown: FIRST_ROWS, shownOfNode: FIRST_ROWS });
    if (!usesAddress) return;
    this.readAddress();
    addEventListener("hashchange", () => {
      clearTimeout(this.timer);
      this.readAddress();
      this.draw();
    });
  }

  readAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    for (const name in VIEW) this[name] = given.get(name) ?? VIEW[name];
  }

  // Change and draw. Back undoes a `step`; other changes belong to the step before them.
  set(changes, step = false) {
    Object.assign(this, changes);
    this.draw();
    if (!this.usesAddress) return;
    const chosen = Object.keys(VIEW).filter((name) => this[name] !== VIEW[name]);
    const address = `#${new URLSearchParams(chosen.map((name) => [name, this[name]]))}`;
    clearTimeout(this.timer);
    // Browsers refuse a new address at every key press.
    if (!step) this.timer = setTimeout(() => history.replaceState(null, "", address), 150);
    else if (address !== location.hash) history.pushState(null, "", address);
  }

  draw() {
    for (const view of this.views) view();
  }

  // Run `draw` whenever what `inputs` gives has changed, and no more often, so that focus stays put.
  watch(inputs, draw) {
    let last;
    this.views.push(() => {
      const now = inputs();
      if (last?.every((input, at) => input === now[at])) return;
      last = now;
      draw();
    });
  }
}
