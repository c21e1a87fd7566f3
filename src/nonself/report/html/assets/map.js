// The map: selecting a node, colouring by a column, and fading what the filter leaves out.

// Purple through white to orange, which stay apart under colour blindness.
const BELOW = [94, 60, 153], USUAL = [244, 242, 238], ABOVE = [204, 92, 0];
const NO_ROWS_COLOUR = "#fff", EMPTY_COLOUR = "#b9c0c8", OTHER_COLOUR = "#66727f";

function numberColours({ values, usual, spread, whole }) {
  const present = values.filter((value) => typeof value === "number").sort((a, b) => a - b);
  const centre = typeof usual === "number" ? usual : present[present.length >> 1] ?? 0;
  const low = Math.min(centre, ...present), high = Math.max(centre, ...present);
  // Far values are compressed, so that one wild node does not wash out the rest.
  const depth = (value) => Math.asinh(Math.min(Math.abs(value - centre) / spread, 1e300));
  const colour = (value) => {
    const amount = typeof value === "number" ? value : numberIn(value);
    const [end, farthest] = amount < centre ? [BELOW, low] : [ABOVE, high];
    const share = Math.min(depth(amount) / Math.max(depth(farthest), 1.5), 1);
    return `rgb(${USUAL.map((start, at) => Math.round(start + share * (end[at] - start)))})`;
  };
  // Between the ends, the key shows values that some node has.
  const halfway = (end) => {
    const side = present.filter((value) => (value - centre) * (end - centre) > 0);
    return sortBy(side, (value) => Math.abs(depth(value) - depth(end) / 2), 1)[0] ?? centre;
  };
  const steps = [low, halfway(low), centre, halfway(high), high].map((value) => (whole ? Math.round(value) : value));
  const name = (value) => spell(value) + (value === usual ? " (usual)" : "");
  return { colour, key: [...new Set(steps)].map((value) => [name(value), colour(value)]) };
}

function categoryColours({ values }, palette) {
  const counts = tally(values), commonest = counts.slice(0, palette.length).map(([value]) => value);
  const tints = palette.map((colour) => `${colour}a0`);
  const colour = (value) => tints[commonest.indexOf(value)] ?? OTHER_COLOUR;
  const key = commonest.map((value) => [value, colour(value)]);
  return { colour, key: counts.length > key.length ? [...key, ["others", OTHER_COLOUR]] : key };
}

// The values that colour the map, with their `name`, or undefined where verdicts do.
function chosenPlane({ data, state }) {
  const plane = state.colour === "score" ? data.map.score : /^\d+$/.test(state.colour) && data.map.planes[state.colour];
  return plane ? { ...plane, name: data.columns[state.colour] ?? "score" } : undefined;
}

// The selected node, counted from 0: at first, that of the oddest row.
function chosenNode({ data, state, byNumber }) {
  return data.map.counts[state.node - 1] === undefined ? byNumber.get(data.worst)?.node ?? 0 : state.node - 1;
}

function showMap(desk) {
  const { root, data: { map }, state, labelling } = desk, part = (name) => root.querySelector(name);
  const nodes = [...root.querySelectorAll(".node")], chooser = part(".colour-by");
  const select = (at, step) => state.set({ node: String(at + 1), row: "", shownOfNode: FIRST_ROWS }, step);
  const move = (from, event) => {
    const { width } = map, column = from % width;
    const step = {
      ArrowLeft: column > 0 ? -1 : 0,
      ArrowRight: column < width - 1 ? 1 : 0,
      ArrowUp: -width,
      ArrowDown: width,
      Home: -column,
      End: width - 1 - column,
    }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    if (!nodes[from + step]) return;
    select(from + step, false);
    nodes[from + step].focus();
  };
  nodes.forEach((node, at) => {
    node.addEventListener("click", () => select(at, false));
    node.addEventListener("keydown", (event) => move(at, event));
  });
  chooser.addEventListener("change", () => state.set({ colour: chooser.value }));

  state.watch(() => [state.node], () => {
    const chosen = chosenNode(desk);
    nodes.forEach((node, at) => {
      node.setAttribute("aria-selected", at === chosen);
      node.setAttribute("tabindex", at === chosen ? 0 : -1);
    });
    part(".cursor").setAttribute("transform", nodes[chosen].getAttribute("transform"));
  });

  state.watch(() => [state.colour], () => {
    const plane = chosenPlane(desk);
    const scale = plane && (plane.spread ? numberColours(plane) : categoryColours(plane, map.palette));
    const fill = (value, at) => (!map.counts[at] ? NO_ROWS_COLOUR : value === null ? EMPTY_COLOUR : scale.colour(value));
    const fills = plane ? plane.values.map(fill) : [];
    nodes.forEach((node, at) => (node.querySelector("polygon").style.fill = fills[at] ?? ""));
    const rest = [["empty", EMPTY_COLOUR], ["no rows", NO_ROWS_COLOUR]].filter(([, colour]) => fills.includes(colour));
    part(".map-and-key").classList.toggle("by-column", Boolean(plane));
    part(".scale").replaceChildren(...[...(scale?.key ?? []), ...rest].map(([name, colour]) => {
      const swatch = element("span", { className: "swatch" });
      swatch.style.background = colour;
      return element("li", {}, swatch, name);
    }));
    chooser.value = plane ? state.colour : "";
  });

  const markNodes = (name, rows) => {
    const marked = new Set(rows.map((row) => row.node));
    nodes.forEach((node, at) => node.classList.toggle(name, marked.has(at)));
  };
  state.watch(() => [state.colour, desk.found], () => {
    const { rows = [], reading } = desk.found ?? {};
    markNodes("matching", rows);
    part(".map").classList.toggle("filtered", Boolean(reading));
    const faded = reading ? ` Faded: no listed ${state.all ? "row" : "alarm"} where ${reading}.` : "";
    part(".colouring").textContent = `Coloured by ${chosenPlane(desk)?.name ?? "verdict"}.${faded}`;
  });
  if (labelling) state.watch(() => [labelling.labels.version], () => markNodes("labelled", labelling.labels.labelled()));
}
