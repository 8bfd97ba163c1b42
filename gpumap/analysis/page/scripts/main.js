// The page's state. Controls only call setState, and everything shown is rendered from the state.

const SEARCH_DELAY_MS = 250;
const colorColumns = [data.groupColumn, ...data.columns];
const mainPlot = new ScatterPlot(getElement("map-figure"), true);
const pairPlots = [...document.querySelectorAll("figure.pair")].map((figure) => new ScatterPlot(figure, false));
const referencePlot = data.reference && new ScatterPlot(getElement("reference-figure"), false);
const plots = [mainPlot, ...pairPlots, referencePlot].filter(Boolean);
mainPlot.buildAnnotations = () => buildGroupAnnotations(mainPlot);

const state = {
  colorIndex: 1 + data.columns.findIndex((column) => column.isLabel),
  sizeIndex: data.sizes.indexOf(defaultSize),
  xAxis: 0,
  yAxis: 1,
  zAxis: -1,
  dragMode: "pan",
  // Null, or { title, rows } with the `key` of its button, its `groupIndex` or its search `query`.
  selection: null,
  comparedGroupIndex: -1,
};
const SELECT_IDS = { colorIndex: "color", xAxis: "x-axis", yAxis: "y-axis", zAxis: "z-axis" };
let coloring, renderedState = {}, rendering = Promise.resolve();

function setState(changes) {
  if ("selection" in changes) state.comparedGroupIndex = -1;
  Object.assign(state, changes);
  // Restored by Back and Reload. A selection can be too large for the history.
  const { selection, comparedGroupIndex, ...controls } = state;
  history.replaceState({ pageId: data.pageId, controls }, "");
  renderControls();
  document.body.ariaBusy = "true";
  // The timeout lets Plotly finish the event that caused the change.
  const current = (rendering = rendering.then(() => new Promise(setTimeout)).then(renderChanges).catch(reportError).then(() => {
    if (rendering === current) document.body.ariaBusy = "false";
  }));
}

const toggleSelection = (selection) => setState({ selection: state.selection?.key === selection.key ? null : selection });
const createRowSelection = (row) => ({ title: formatRowName(row), rows: Int32Array.of(row) });
const createGroupSelection = (groupIndex) =>
  ({ key: `group ${groupIndex}`, title: `Group ${data.groups[groupIndex].name}`, rows: findGroupRows(groupIndex), groupIndex });

function renderControls() {
  const size = data.sizes[state.sizeIndex];
  for (const [key, id] of Object.entries(SELECT_IDS)) getElement(id).value = state[key];
  Object.assign(getElement("size"), { value: state.sizeIndex, ariaValueText: formatCount(size.nodes, "node") });
  getElement("size-output").textContent = formatCount(size.nodes, "node");
  for (const mode of ["pan", "lasso"]) getElement(mode).ariaPressed = String(state.dragMode === mode);
  if (document.activeElement !== getElement("search")) getElement("search").value = state.selection?.query ?? "";
}

async function renderChanges() {
  const previous = renderedState, hasChanged = (...keys) => keys.some((key) => state[key] !== previous[key]);
  renderedState = { ...state };
  const { selection, xAxis, yAxis, zAxis, dragMode } = state, size = data.sizes[state.sizeIndex];
  if (hasChanged("colorIndex")) renderLegend((coloring = buildColoring(colorColumns[state.colorIndex])));
  if (hasChanged("selection", "sizeIndex", "comparedGroupIndex") || (!selection && hasChanged("colorIndex"))) renderPanel(selection, size);
  for (const button of document.querySelectorAll("#legend button")) button.ariaPressed = String(button.dataset.key === selection?.key);
  if (hasChanged("sizeIndex")) {
    getElement("size-notice").hidden = size.isDefault;
    renderFormulas(size);
    renderImportances(size);
  }
  mainPlot.setEmbedding(size, zAxis < 0 ? [xAxis, yAxis] : [xAxis, yAxis, zAxis]);
  const thirdAxis = zAxis < 0 ? [0, 1, 2].find((axis) => axis !== xAxis && axis !== yAxis) : zAxis;
  pairPlots.forEach((plot, index) => plot.setEmbedding(size, [[xAxis, yAxis][index], thirdAxis]));
  referencePlot?.setEmbedding(data.reference, [xAxis, yAxis]);
  const selectedRow = selection?.rows.length === 1 ? selection.rows[0] : -1;
  if (hasChanged("selection") && selectedRow < mainPlot.axes[0].length && selectedRow >= 0 && !mainPlot.isInView(selectedRow)) {
    Object.assign(mainPlot, { ranges: mainPlot.computeFittedRanges("extent"), isStale: true });
  }
  for (const plot of plots) {
    // One row is circled among the others; in 3-D, where there is no circle, it is isolated.
    const isolatedRows = selection?.rows.length > (plot.is3d ? 0 : 1) ? selection.rows : null;
    plot.markedRows[1] = selectedRow;
    await plot.updatePlot(coloring, isolatedRows, dragMode);
  }
  if (hasChanged("sizeIndex")) await drawFront(size);
}

function listenToControls() {
  getElement("color").append(...colorColumns.map(({ name }, index) => new Option(name, index)));
  for (const [key, id] of Object.entries(SELECT_IDS)) getElement(id).onchange = ({ target }) => setState({ [key]: +target.value });
  getElement("z-axis").parentElement.hidden ||= !hasWebGL;
  getElement("size").oninput = ({ target }) => setState({ sizeIndex: +target.value });
  getElement("default-size").onclick = () => setState({ sizeIndex: data.sizes.indexOf(defaultSize) });
  getElement("download-mapping").onclick = () => downloadMapping(data.sizes[state.sizeIndex]);
  getElement("pan").onclick = () => setState({ dragMode: "pan" });
  getElement("lasso").onclick = () => setState({ dragMode: "lasso", zAxis: -1 });
  let searchTimeout;
  const runSearch = () => {
    clearTimeout(searchTimeout);
    setState({ selection: searchRows(getElement("search").value) });
  };
  getElement("search").oninput = () => {
    clearTimeout(searchTimeout);
    searchTimeout = setTimeout(runSearch, SEARCH_DELAY_MS);
  };
  getElement("search").onkeydown = ({ key }) => { if (key === "Enter") runSearch(); };
  addEventListener("keydown", ({ key }) => { if (key === "Escape") setState({ selection: null }); });
  addEventListener("pageshow", renderControls);
}

async function loadPlotly() {
  const compressed = new Blob([decodeBase64(getElement("plotly").textContent)]).stream();
  const source = await new Response(compressed.pipeThrough(new DecompressionStream("gzip"))).text();
  document.head.append(createElement("script", source));
}

async function startPage() {
  await loadPlotly();
  listenToControls();
  listenToFormulas();
  setState(history.state?.pageId === data.pageId ? history.state.controls : {});
  await rendering;
  listenToPointer(mainPlot);
  listenToPinch(mainPlot);
  listenToKeys(mainPlot);
  listenToPrinting();
}

startPage();
