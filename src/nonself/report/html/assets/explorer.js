for (const root of document.querySelectorAll(".explorer")) {
  const data = JSON.parse(root.querySelector(":scope > script").textContent);
  const rows = readRows(data), hasAlarms = Boolean(root.querySelector(".alarms"));
  const state = new State(root === document.querySelector(".explorer"));
  const labelling = data.download && new Labelling(root, data, rows, state);
  const desk = { root, data, rows, state, labelling, byNumber: new Map(rows.map((row) => [row.number, row])) };
  const views = [
    ...(hasAlarms ? [watchFilter, showPatterns, showSuggested, showAlarms] : []),
    ...(data.map ? [showMap, showPanel] : []),
  ];
  for (const show of views) show(desk);
  if (labelling) state.watch(() => [labelling.labels.version, labelling.said], () => labelling.draw());
  state.draw();
}
