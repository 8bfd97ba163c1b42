// The mouse, touch and keyboard input of the main map. Plotly handles panning and the lasso.

const MOUSE_RADIUS = 12, TOUCH_RADIUS = 24, MAX_CLICK_DISTANCE = 6;
const ZOOM_STEP = 1.5, PAN_STEP = 0.15;

function showTooltip(row, pointer) {
  const tooltip = getElement("tooltip");
  for (const plot of plots) {
    plot.markedRows[0] = row;
    plot.updateMarkers();
  }
  tooltip.hidden = row < 0;
  if (row < 0) return;
  const columns = new Set([coloring.column, ...data.columns.slice(0, 6)]);
  const lines = [...columns].map((column) => createElement("div", `${column.name}: ${formatCell(column, row) || "missing"}`));
  tooltip.replaceChildren(createElement("b", formatRowName(row)), ...lines);
  tooltip.style.left = `${Math.max(0, Math.min(pointer.clientX + 16, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.max(0, Math.min(pointer.clientY + 16, innerHeight - tooltip.offsetHeight - 4))}px`;
}

function listenToPointer(plot) {
  const { element } = plot;
  let pressEvent = null, hoveredRow = -1;
  element.on("plotly_hover", ({ points }) => { hoveredRow = points[0].customdata; });
  element.on("plotly_unhover", () => { hoveredRow = -1; });
  const findRow = (event) => (plot.is3d ? hoveredRow : plot.findNearestRow(event, event.pointerType === "mouse" ? MOUSE_RADIUS : TOUCH_RADIUS));
  element.addEventListener("pointermove", (event) => showTooltip(event.buttons ? -1 : findRow(event), event));
  element.addEventListener("pointerleave", () => showTooltip(-1));
  element.addEventListener("pointerdown", (event) => { pressEvent = event.isPrimary && !event.button ? event : null; }, true);
  // During a drag, Plotly covers the page with an element of its own.
  addEventListener("pointerup", (event) => {
    const distance = pressEvent ? Math.hypot(event.clientX - pressEvent.clientX, event.clientY - pressEvent.clientY) : Infinity;
    pressEvent = null;
    if (distance > MAX_CLICK_DISTANCE) return;
    const row = findRow(event);
    setState({ selection: row < 0 ? null : createRowSelection(row) });
  }, true);
  element.addEventListener("wheel", (event) => {
    // A plain wheel scrolls the page. A touchpad's pinch sets ctrlKey.
    event.stopPropagation();
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    plot.transformView(1.005 ** -Math.max(-60, Math.min(60, event.deltaY)), plot.is3d ? undefined : plot.convertToCoordinates(event));
  }, { capture: true, passive: false });
  element.on("plotly_relayout", ({ shapes }) => {
    if (plot.is3d) return;
    if (shapes?.length) {
      const vertices = shapes.at(-1).path.slice(1, -1).split("L").map((vertex) => vertex.split(",").map(Number));
      const rows = plot.findRowsInPolygon(...[0, 1].map((axis) => Float64Array.from(vertices, (vertex) => vertex[axis])));
      // The redraw removes the shape.
      plot.isStale = true;
      setState({ selection: rows.length ? { title: "Lasso", rows } : null });
    }
    if (!plot.frameRequest && !plot.pinch) plot.ranges = [[...element.layout.xaxis.range], [...element.layout.yaxis.range]];
    plot.updateOverlay();
  });
  element.on("plotly_relayouting", () => { for (const marker of plot.markers) marker.hidden = true; });
}

// Plotly's 2-D axes have no pinch gesture.
function listenToPinch(plot) {
  const measurePinch = ([first, second]) => ({
    clientX: (first.clientX + second.clientX) / 2,
    clientY: (first.clientY + second.clientY) / 2,
    distance: Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY) || 1,
  });
  const handleTouch = (event) => {
    if (event.touches.length < 2 && !plot.pinch) return;
    event.stopPropagation();
    event.preventDefault();
    if (event.touches.length < 2) return;
    const previous = plot.pinch, current = (plot.pinch = measurePinch(event.touches));
    if (event.type === "touchstart" || !previous) return;
    const factor = current.distance / previous.distance;
    if (plot.is3d) return plot.transformView(factor);
    const shift = [(previous.clientX - current.clientX) / plot.width, (current.clientY - previous.clientY) / plot.height];
    plot.transformView(factor, plot.convertToCoordinates(previous), shift);
  };
  // Plotly ends the first finger's drag with the ranges from before the pinch.
  const endPinch = (event) => {
    if (!plot.pinch || event.touches.length) return;
    plot.pinch = null;
    plot.setRanges(plot.ranges);
  };
  for (const type of ["touchstart", "touchmove"]) plot.element.addEventListener(type, handleTouch, { capture: true, passive: false });
  for (const type of ["touchend", "touchcancel"]) plot.element.addEventListener(type, endPinch, true);
}

function listenToKeys(plot) {
  const panView = (x, y) => () => plot.transformView(1, undefined, [x * PAN_STEP, y * PAN_STEP]);
  const zoomIn = () => plot.transformView(ZOOM_STEP), zoomOut = () => plot.transformView(1 / ZOOM_STEP);
  const resetView = () => {
    plot.cameraRevision = Date.now();
    plot.setRanges(plot.computeFittedRanges("range"));
  };
  const selectRowsInView = () => {
    const rows = selectRows(allRows, (row) => plot.isInView(row));
    setState({ selection: rows.length ? { title: "In view", rows } : null });
  };
  const actions = {
    ArrowLeft: panView(-1, 0), ArrowRight: panView(1, 0), ArrowUp: panView(0, 1), ArrowDown: panView(0, -1),
    "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: resetView, Enter: selectRowsInView,
  };
  plot.element.addEventListener("keydown", (event) => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
  getElement("zoom-in").onclick = zoomIn;
  getElement("zoom-out").onclick = zoomOut;
  getElement("reset").onclick = resetView;
}
