for (const root of document.querySelectorAll(".explorer")) {
  const data = JSON.parse(root.querySelector(":scope > script").textContent);
  const rows = readRows(data), alarms = root.querySelector(".alarms");
  const labels = data.download && new Labels(root, data, rows);
  const mapView = data.map && new MapView(root, data, rows, labels);
  if (alarms) showAlarms(alarms, data, rows, labels, mapView);
}
