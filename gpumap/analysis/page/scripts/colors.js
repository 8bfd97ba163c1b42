// The color of each row, and the legend.

const PALETTE = ("1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 17becf bcbd22 393b79 " +
  "7fb2e5 f5b041 7fd171 ff8f8a 00695c 880e4f").split(" ").map((hex) => `#${hex}`);
// Past the palette, a class differs by its symbol. Each is a Plotly name and a CSS clip-path.
const SYMBOLS = [
  ["circle", "circle()"],
  ["triangle-up", "polygon(50% 0, 100% 100%, 0 100%)"],
  ["square", "inset(8%)"],
  ["diamond", "polygon(50% 0, 100% 50%, 50% 100%, 0 50%)"],
];
const GRADIENT_STOPS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [235, 215, 30]];
const GRADIENT_STEP_COUNT = 24;
const MISSING_STYLE = { color: "#8f97a3", symbol: SYMBOLS[0] };
const OUTLIER_STYLES = ["#00b8f0", "#f0208c"].map((color) => ({ color, symbol: SYMBOLS[3] }));

function getClassStyle(code) {
  const symbol = SYMBOLS[Math.floor(code / PALETTE.length) % SYMBOLS.length];
  return { color: PALETTE[code % PALETTE.length], symbol };
}

const GRADIENT_STYLES = Array.from({ length: GRADIENT_STEP_COUNT }, (_, step) => {
  const position = ((step + 0.5) / GRADIENT_STEP_COUNT) * (GRADIENT_STOPS.length - 1);
  const [start, end] = GRADIENT_STOPS.slice(Math.floor(position));
  const channels = start.map((channel, index) => Math.round(channel + (position % 1) * (end[index] - channel)));
  return { color: `rgb(${channels})`, symbol: SYMBOLS[0] };
});

// Returns the classes of `column`, each with a style and perhaps a legend name, and each row's class.
function buildColoring(column) {
  const values = getValues(column.array), [low, high] = column.range ?? [];
  const classes = column.levels?.map((name, code) => ({ name, ...getClassStyle(code) })) ?? [
    ...GRADIENT_STYLES.map((style) => ({ ...style })),
    { name: `outliers below ${formatNumber(low, 4)}`, ...OUTLIER_STYLES[0] },
    { name: `outliers above ${formatNumber(high, 4)}`, ...OUTLIER_STYLES[1] },
  ];
  classes.push({ name: column === data.groupColumn ? "in no group" : "missing", ...MISSING_STYLE });
  for (const each of classes) each.rowCount = 0;
  const codes = allRows.map((row) => {
    const value = values[row];
    if (Number.isNaN(value)) return classes.length - 1;
    if (column.levels) return value;
    if (value < low || value > high) return GRADIENT_STEP_COUNT + (value > high);
    return Math.min(GRADIENT_STEP_COUNT - 1, Math.floor((GRADIENT_STEP_COUNT * (value - low)) / (high - low || 1)));
  });
  for (const code of codes) classes[code].rowCount++;
  return { column, classes, codes };
}

const createSwatch = ({ color, symbol }) => setStyle(createElement("i.swatch"), { background: color, clipPath: symbol[1] });

function renderLegend({ column, classes, codes }) {
  const entries = classes.flatMap((each, code) => {
    if (each.name === undefined || !each.rowCount) return [];
    const key = `class ${column.name} ${code}`;
    const selectClass = () => column === data.groupColumn && code < data.groups.length
      ? toggleSelection(createGroupSelection(code))
      : toggleSelection({ key, title: `${column.name}: ${each.name}`, rows: selectRows(allRows, (row) => codes[row] === code) });
    const button = createButton("button.entry", selectClass, createSwatch(each), createElement("span.name", each.name),
      " ", createElement("span.secondary.number", `(${formatInteger(each.rowCount)})`));
    button.dataset.key = column === data.groupColumn && code < data.groups.length ? `group ${code}` : key;
    return [button];
  });
  if (column.range) {
    const [low, high] = column.range.map((value) => createElement("span.number", formatNumber(value, 4)));
    const background = `linear-gradient(to right, ${GRADIENT_STYLES.map((style) => style.color)})`;
    entries.unshift(createElement("span.scale", low, setStyle(createElement("i"), { background }), high));
  }
  getElement("legend").replaceChildren(createElement("b", column.name), ...entries);
}
