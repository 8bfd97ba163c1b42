// The size/quality front, and the importances of the chosen size.

async function drawFront(size) {
  const element = getElement("front");
  if (!element) return;
  const isNew = !element.data, isSelected = (point) => point.nodes === size.nodes;
  const trace = {
    x: data.front.map((point) => point.nodes),
    y: data.front.map((point) => point.loss),
    mode: "lines+markers",
    line: { color: "#9db7d9" },
    marker: {
      size: data.front.map((point) => (isSelected(point) ? 14 : 8)),
      color: data.front.map((point) => (isSelected(point) ? "#e8710a" : data.sizes.some(({ nodes }) => nodes === point.nodes) ? "#2b67b1" : "#b4bcc8")),
      opacity: 1,
    },
    hovertemplate: "%{x:,} nodes, loss %{y:.4g}<extra></extra>",
  };
  const isLogarithmic = trace.x.at(-1) > 20 * trace.x[0];
  const layout = {
    width: element.clientWidth, height: element.clientHeight, font: PLOT_FONT, margin: { ...PLOT_MARGIN, l: 58 }, dragmode: false, hovermode: "closest", hoverdistance: 40,
    xaxis: { ...AXIS_STYLE, fixedrange: true, title: { text: "nodes", standoff: 6 }, ...(isLogarithmic && { type: "log", tickvals: [1, 3, 10, 30, 100, 300, 1000, 3000, 10000] }) },
    yaxis: { ...AXIS_STYLE, fixedrange: true, title: { text: "loss (lower is better)", standoff: 6 } },
  };
  await Plotly.react(element, [trace], layout, PLOT_CONFIG);
  if (!isNew) return;
  new ResizeObserver(() => drawFront(data.sizes[state.sizeIndex])).observe(element);
  element.on("plotly_click", ({ points }) => {
    const sizeIndex = data.sizes.findIndex(({ nodes }) => nodes === points[0].x);
    if (sizeIndex >= 0) setState({ sizeIndex });
  });
}

function createColumnLink(name) {
  const colorIndex = colorColumns.indexOf(columnsByName.get(name));
  if (colorIndex < 0) return name;
  const colorByColumn = () => {
    setState({ colorIndex });
    getElement("map").scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  return Object.assign(createButton("button.link", colorByColumn, name), { title: "Colour the map by this column" });
}

function renderImportances({ importances }) {
  const maximum = Math.max(1e-9, ...importances.map(([, ...fractions]) => Math.max(...fractions)));
  const createBar = (fraction) => createElement("span.importance",
    createElement("span.number", `${(100 * fraction).toFixed(1)}%`), setStyle(createElement("i"), { width: `${(50 * fraction) / maximum}%` }));
  const headings = ["Feature", "Whole map", ...data.axisNames].slice(0, importances[0]?.length);
  const rows = importances.map(([name, ...fractions]) => [createColumnLink(name), ...fractions.map(createBar)]);
  getElement("importances").replaceChildren(createTable("importances", headings, rows));
}
