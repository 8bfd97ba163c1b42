// A scatter plot of two or three axes of an embedding, drawn by Plotly.

// SVG is slow above these counts. Without WebGL the leading rows, a random sample, are drawn.
const MAX_SVG_ROWS = 1500, MAX_FALLBACK_ROWS = 3000;
// Each class is split over this many interleaved traces, so that none hides the others.
const MAX_LAYER_COUNT = 4;
const PLOT_MARGIN = { l: 52, r: 8, t: 8, b: 42 };
const PLOT_CONFIG = { displayModeBar: false, doubleClick: false, showTips: false, showAxisDragHandles: false };
const PLOT_FONT = { family: "system-ui, sans-serif", size: 12, color: "#5b6575" };
const AXIS_STYLE = { zeroline: false, gridcolor: "#eef0f4", linecolor: "#c9cfd9", showline: true, mirror: true, automargin: false };
// Plotly's own lasso redraws every point on each move, and selects only among the drawn rows.
const DRAG_MODES = { pan: "pan", lasso: "drawclosedpath" };
const LASSO_STYLE = { line: { color: "#1c2330", width: 1.5, dash: "dot" }, fillcolor: "rgba(43,103,177,0.12)" };
const UNSELECTED_STYLE = { color: "#d9dde4", symbol: SYMBOLS[0] };
// Creating a context takes time, so a page that has no use for one does not try.
const hasWebGL = (allRows.length > MAX_SVG_ROWS || data.axisNames.length > 2) && Boolean(createElement("canvas").getContext("webgl"));

class ScatterPlot {
  constructor(figure, isInteractive) {
    this.element = figure.querySelector(".plot");
    this.caption = figure.querySelector(".row-count");
    this.isInteractive = isInteractive;
    this.markers = ["hovered", "selected"].map((name) => Object.assign(createElement(`div.marker.${name}`), { hidden: true }));
    this.element.after(...this.markers);
    this.markedRows = [-1, -1];
    new ResizeObserver(() => this.updatePlot()).observe(this.element);
    new IntersectionObserver((entries) => {
      this.isVisible = entries.at(-1).isIntersecting;
      this.updatePlot();
    }, { rootMargin: "200px" }).observe(this.element);
  }

  get is3d() { return this.axisIndices.length === 3; }
  get width() { return this.element.clientWidth - PLOT_MARGIN.l - PLOT_MARGIN.r; }
  get height() { return this.element.clientHeight - PLOT_MARGIN.t - PLOT_MARGIN.b; }

  // A 1-D embedding has a second array, the vertical jitter.
  setEmbedding(embedding, axisIndices) {
    if (this.embedding === embedding && `${this.axisIndices}` === `${axisIndices}`) return;
    Object.assign(this, { embedding, axisIndices, isStale: true });
    this.axes = axisIndices.map((index) => getValues(embedding.axes[index]));
    const limit = this.isInteractive && hasWebGL ? Infinity : MAX_FALLBACK_ROWS;
    this.drawnRowCount = Math.min(this.axes[0].length, limit);
    this.ranges = this.computeFittedRanges("range");
  }

  // `key` is "range", which excludes distant outliers, or "extent".
  computeFittedRanges(key) {
    const ranges = this.axisIndices.map((index) => this.embedding.axes[index][key]);
    const spans = ranges.map(([low, high]) => 1.14 * (high - low));
    return this.equalizeScales(ranges.map(([low, high], index) => [(low + high - spans[index]) / 2, (low + high + spans[index]) / 2]));
  }

  // Widens the ranges until a unit has the same length on each axis.
  equalizeScales(ranges) {
    if (data.axisNames.length === 1) return [ranges[0], [-1.15, 1.15]];
    const lengths = this.is3d ? [1, 1, 1] : [this.width, this.height];
    const unit = Math.max(...ranges.map(([low, high], index) => (high - low) / lengths[index])) || 1 / lengths[0];
    return ranges.map(([low, high], index) => [-1, 1].map((sign) => (low + high + sign * unit * lengths[index]) / 2));
  }

  buildTraces({ classes, codes }, selectedRows) {
    const mask = selectedRows && createMask(selectedRows), usesWebGL = hasWebGL && this.isInteractive && this.drawnRowCount > MAX_SVG_ROWS;
    const layerCount = usesWebGL && classes.length < 30 && !this.is3d ? MAX_LAYER_COUNT : 1;
    const styleCount = Math.min(classes.length - 1, PALETTE.length * SYMBOLS.length) + 1;
    const unselectedRows = [], rowsByTrace = Array.from({ length: layerCount * styleCount }, () => []);
    // A small selection is drawn whole, even where the other rows are a sample.
    const rowCount = mask && selectedRows.length <= MAX_SVG_ROWS ? this.axes[0].length : this.drawnRowCount;
    for (let row = 0; row < rowCount; row++) {
      if (mask && !mask[row]) {
        if (row < this.drawnRowCount) unselectedRows.push(row);
      } else {
        const style = codes[row] === classes.length - 1 ? styleCount - 1 : codes[row] % (styleCount - 1);
        rowsByTrace[Math.floor((layerCount * row) / rowCount) * styleCount + style].push(row);
      }
    }
    const diameter = Math.max(2.2, Math.min(8, (34 * Math.min(1, this.width / 560) ** 0.5) / this.drawnRowCount ** 0.25));
    const createTrace = (rows, { color, symbol }) => {
      const [x, y, z] = this.axes.map((values) => takeValues(values, rows));
      const opacity = this.is3d ? 1 : 0.8, size = diameter * (symbol === SYMBOLS[0] ? 1 : 1.15);
      const marker = { color, opacity, size: this.is3d ? 0.45 * size : size, symbol: this.is3d ? symbol[0].replace("triangle-up", "cross") : symbol[0] };
      return this.is3d
        ? { type: "scatter3d", mode: "markers", hoverinfo: "none", x, y, z, marker, customdata: rows }
        : { type: usesWebGL ? "scattergl" : "scatter", mode: "markers", hoverinfo: "skip", x, y, marker };
    };
    return [
      createTrace(unselectedRows, UNSELECTED_STYLE),
      ...rowsByTrace.flatMap((rows, index) => (rows.length ? [createTrace(rows, classes[codes[rows[0]]])] : [])),
    ];
  }

  buildLayout() {
    const [xaxis, yaxis, zaxis] = this.axisIndices.map((axisIndex, index) => {
      const name = data.axisNames[axisIndex];
      const layout = { ...AXIS_STYLE, range: [...this.ranges[index]], title: { text: name ?? "", standoff: 6 } };
      return name ? layout : { ...layout, showticklabels: false, showgrid: false, fixedrange: true };
    });
    const layout = { width: this.element.clientWidth, height: this.element.clientHeight, font: PLOT_FONT, showlegend: false };
    if (!this.is3d) {
      const lasso = { dragmode: DRAG_MODES[this.dragMode], newshape: LASSO_STYLE, shapes: [] };
      return { ...layout, ...lasso, margin: PLOT_MARGIN, xaxis, yaxis, hovermode: false, annotations: this.buildAnnotations?.() ?? [] };
    }
    // Each side of the box is proportional to its axis's range, so the scales are equal.
    const spans = this.axisIndices.map((index) => this.embedding.axes[index].range).map(([low, high]) => high - low);
    const [x, y, z] = [xaxis, yaxis, zaxis].map((axis, index) => {
      const fraction = Math.max(0.25, spans[index] / (Math.max(...spans) || 1)), [low, high] = axis.range;
      Object.assign(axis, { range: [-1, 1].map((sign) => (low + high + sign * fraction * (high - low)) / 2), gridcolor: "#d9dde4", showspikes: false, nticks: 6 });
      return 1.2 * fraction;
    });
    const camera = { up: { x: 0, y: 1, z: 0 }, eye: { x: 0.9, y: 0.6, z: 1.8 } };
    const scene = { xaxis, yaxis, zaxis, aspectmode: "manual", aspectratio: { x, y, z }, camera, uirevision: this.cameraRevision ?? 1 };
    return { ...layout, margin: { l: 0, r: 0, t: 0, b: 0 }, scene, hovermode: "closest", dragmode: "orbit" };
  }

  // Draws only if the plot is on the screen, and has changed.
  async updatePlot(coloring = this.coloring, selectedRows = this.selectedRows, dragMode = this.dragMode) {
    this.isStale ||= coloring !== this.coloring || selectedRows !== this.selectedRows;
    const hasNewDragMode = dragMode !== this.dragMode;
    Object.assign(this, { coloring, selectedRows, dragMode });
    if (!coloring || this.width <= 0) return;
    if (this.size !== `${this.width} ${this.height}`) {
      Object.assign(this, { size: `${this.width} ${this.height}`, ranges: this.computeFittedRanges("range"), isStale: true });
    }
    if (!this.isInteractive && !this.isVisible) return;
    if (this.isStale) {
      this.isStale = false;
      const config = { ...PLOT_CONFIG, staticPlot: !this.isInteractive, scrollZoom: false };
      await Plotly.react(this.element, this.buildTraces(coloring, selectedRows), this.buildLayout(), config);
    } else if (hasNewDragMode && !this.is3d) {
      await Plotly.relayout(this.element, { dragmode: DRAG_MODES[dragMode] });
    }
    this.updateOverlay();
  }

  // Calls are merged into one redraw per animation frame.
  setRanges(ranges) {
    this.ranges = data.axisNames.length === 1 ? this.equalizeScales(ranges) : ranges;
    this.frameRequest ||= requestAnimationFrame(() => {
      this.frameRequest = 0;
      this.isStale ||= this.is3d;
      if (this.is3d) this.updatePlot();
      else Plotly.relayout(this.element, { "xaxis.range": [...this.ranges[0]], "yaxis.range": [...this.ranges[1]] });
    });
  }

  // Magnifies by `factor` around the point `center`, then shifts the view by fractions of its size.
  transformView(factor, center = this.ranges.map(([low, high]) => (low + high) / 2), shift = []) {
    this.setRanges(this.ranges.map((range, index) =>
      range.map((limit) => center[index] + (limit - center[index] + (shift[index] ?? 0) * (range[1] - range[0])) / factor)));
  }

  convertToPixels(x, y) {
    const [[left, right], [bottom, top]] = this.ranges;
    return [PLOT_MARGIN.l + (this.width * (x - left)) / (right - left), PLOT_MARGIN.t + (this.height * (top - y)) / (top - bottom)];
  }

  convertToCoordinates({ clientX, clientY }) {
    const [[left, right], [bottom, top]] = this.ranges, bounds = this.element.getBoundingClientRect();
    return [
      left + ((clientX - bounds.left - PLOT_MARGIN.l) / this.width) * (right - left),
      top - ((clientY - bounds.top - PLOT_MARGIN.t) / this.height) * (top - bottom),
    ];
  }

  isInView(row) {
    return this.axes.every((values, index) => values[row] >= this.ranges[index][0] && values[row] <= this.ranges[index][1]);
  }

  // Returns -1 if no drawn row is within `radius` pixels of the pointer.
  findNearestRow(pointer, radius) {
    const [x, y] = this.convertToCoordinates(pointer), [xs, ys] = this.axes;
    const [xScale, yScale] = [this.width, this.height].map((length, index) => length / (this.ranges[index][1] - this.ranges[index][0]));
    let nearestRow = -1, minSquaredDistance = radius ** 2;
    for (let row = 0; row < this.drawnRowCount; row++) {
      const squaredDistance = ((xs[row] - x) * xScale) ** 2 + ((ys[row] - y) * yScale) ** 2;
      if (squaredDistance < minSquaredDistance) [nearestRow, minSquaredDistance] = [row, squaredDistance];
    }
    return nearestRow;
  }

  findRowsInPolygon(vertexXs, vertexYs) {
    const [xs, ys] = this.axes;
    return selectRows(allRows.subarray(0, xs.length), (row) => {
      let isInside = false;
      const x = xs[row], y = ys[row];
      for (let end = 0, start = vertexXs.length - 1; end < vertexXs.length; start = end++) {
        if (vertexYs[start] > y === vertexYs[end] > y) continue;
        const fraction = (y - vertexYs[start]) / (vertexYs[end] - vertexYs[start]);
        if (x < vertexXs[start] + fraction * (vertexXs[end] - vertexXs[start])) isInside = !isInside;
      }
      return isInside;
    });
  }

  updateMarkers() {
    this.markers.forEach((marker, index) => {
      const row = this.markedRows[index];
      marker.hidden = !this.axes || this.is3d || !this.isInView(row);
      if (marker.hidden) return;
      const [left, top] = this.convertToPixels(this.axes[0][row], this.axes[1][row]);
      setStyle(marker, { left: `${left}px`, top: `${top}px` });
    });
  }

  updateOverlay() {
    this.updateMarkers();
    let hiddenCount = 0;
    for (let row = 0; row < this.drawnRowCount; row++) hiddenCount += !this.isInView(row);
    const sample = this.drawnRowCount < data.rowCount ? `A random ${formatInteger(this.drawnRowCount)} of ` : "";
    const reason = this.isInteractive && this.drawnRowCount < this.axes[0].length ? ", as this browser has no WebGL" : "";
    const showAll = () => this.setRanges(this.computeFittedRanges("extent"));
    this.caption.replaceChildren(`${sample}${formatCount(data.rowCount, "row")}${reason}`);
    if (hiddenCount) {
      this.caption.append(`; ${formatInteger(hiddenCount)} outside the view`);
      if (this.isInteractive) this.caption.append(" ", createButton("button.link", showAll, "(show all)"));
    }
  }
}
