// The panel beside the map: the list of groups, or the explanation of the selected rows.

const MAX_LISTED_FEATURES = 6, MAX_LISTED_ROWS = 20;

function createRuleText({ conditions, precision, recall }) {
  if (!conditions.length) return [createElement("span.rule", "No short rule fits these rows.")];
  const lines = conditions.map((condition, index) => createCode(`${index ? " and " : ""}${condition}`));
  const accuracy = precision === 1 && recall === 1
    ? "True of all these rows and no others."
    : `True of ${formatPercent(recall)} of these rows; ${formatPercent(precision)} of its matches are among them.`;
  return [createElement("span.rule", lines), createElement("span.secondary.accuracy", accuracy)];
}

// Such as ", 98% with species = Adelie"; empty if no class of the label has half of `rows`.
function formatMajorityClass(rows) {
  const label = data.columns.find((column) => column.isLabel && column.levels);
  if (!label) return "";
  const values = getValues(label.array), fractions = computeFractions(label.levels.length, rows, (row) => values[row]);
  const maximum = Math.max(...fractions);
  return maximum >= 0.5 ? `, ${formatPercent(maximum)} with ${label.name} = ${label.levels[fractions.indexOf(maximum)]}` : "";
}

function createGroupList() {
  const buttons = data.groups.map((group, groupIndex) => {
    const swatch = coloring.column === data.groupColumn && createSwatch(getClassStyle(groupIndex));
    const summary = formatCount(group.rowCount, "row") + formatMajorityClass(findGroupRows(groupIndex));
    return createButton("button.group", () => setState({ selection: createGroupSelection(groupIndex) }),
      createElement("b", swatch, group.name), createElement("span", summary), createRuleText(group));
  });
  const ungroupedCount = data.rowCount - data.groups.reduce((sum, group) => sum + group.rowCount, 0);
  const note = data.groups.length
    ? `The map's islands, each with a rule on the table's columns.${ungroupedCount ? ` ${formatCount(ungroupedCount, "row")} ${ungroupedCount === 1 ? "is" : "are"} in none.` : ""}`
    : "The map has no separate islands. Draw a lasso around any part to explain it.";
  return [createElement("h2", data.groups.length ? formatCount(data.groups.length, "group") : "No groups"), createElement("p.secondary", note), createElement("div.groups", buttons)];
}

// `getName` returns the first cell of a feature's line.
function createShiftTable(ranking, getName) {
  const listed = ranking.slice(0, MAX_LISTED_FEATURES), others = ranking.slice(MAX_LISTED_FEATURES);
  const unnamed = listed.findIndex(({ name }) => name === null);
  if (unnamed >= 0) others.push(...listed.splice(unnamed, 1));
  const lines = listed.map(({ name, shifts }) => [getName(name), shifts]);
  if (others.length) lines.push(["other features", data.axisNames.map((_, axis) => others.reduce((sum, { shifts }) => sum + shifts[axis], 0))]);
  const maximum = Math.max(...lines.flatMap(([, shifts]) => shifts.map(Math.abs)));
  const decimals = Math.max(0, Math.min(20, 2 - Math.floor(Math.log10(maximum))));
  const createShift = (shift) => {
    const bar = setStyle(createElement(shift < 0 ? "i.negative" : "i"), { width: `${(100 * Math.abs(shift)) / maximum}%`, marginLeft: "auto" });
    const rounded = +shift.toFixed(decimals);
    return createElement("span.shift.number", rounded ? `${rounded > 0 ? "+" : ""}${rounded.toFixed(decimals)}` : "0", bar);
  };
  return createTable("shifts", ["Feature", ...data.axisNames], lines.map(([name, shifts]) => [name, ...shifts.map(createShift)]));
}

function createDifferenceTable(ranking, rowSets, otherName) {
  const lines = ranking.filter(({ separation }) => separation > 0).slice(0, MAX_LISTED_FEATURES).map(({ column, level, fractions }) => {
    const histograms = fractions?.map((fraction) => [fraction]) ?? rowSets.map((rows) => computeHistogram(column, rows));
    const maximum = Math.max(...histograms.flat());
    const bins = histograms[0].map((_, bin) => createElement("span", [1, 0].map((side) => setStyle(createElement("i"), fractions
      ? { width: `${100 * fractions[side]}%`, height: "40%", bottom: side ? "5%" : "55%" }
      : { height: `${(100 * histograms[side][bin]) / maximum}%` }))));
    const texts = fractions?.map(formatPercent) ?? rowSets.map((rows) => formatNumber(computeMedian(sortValues(getValues(column.array), rows)), 4));
    const name = createElement("span", createColumnLink(column.name), fractions ? ` = ${level}` : "");
    return [name, ...texts.map((text) => createElement("span.number", text)), createElement("span.histogram", bins)];
  });
  return createTable("differences", ["Column", "These", otherName, ""], lines);
}

function createComparisonSelect({ groupIndex }) {
  const select = createElement("select", new Option("all other rows", -1),
    data.groups.flatMap(({ name }, index) => (index === groupIndex ? [] : [new Option(`group ${name}`, index)])));
  Object.assign(select, { id: "compared-group", value: state.comparedGroupIndex, onchange: () => setState({ comparedGroupIndex: +select.value }) });
  return createElement("label.comparison", "Compare with", select);
}

function createSelectionExplanation(selection, size) {
  const { rows, groupIndex } = selection, otherRows = findOtherRows(rows), group = data.groups[groupIndex];
  const scope = allRows.length < data.rowCount ? ` of the ${formatInteger(allRows.length)} plotted` : "";
  const rowButtons = Array.from(sortByRowNumber(rows).subarray(0, MAX_LISTED_ROWS), (row) =>
    createButton("button.link", () => setState({ selection: createRowSelection(row) }), formatRowName(row)));
  const rowList = [
    createElement("h3", rows.length > MAX_LISTED_ROWS ? `The first ${MAX_LISTED_ROWS} rows` : "Rows"), createElement("div.row-list", rowButtons),
  ];
  const summary = createElement("p.selection-summary", `${formatCount(rows.length, "row")}${scope}${formatMajorityClass(rows)}`);
  if (!otherRows.length) return [summary, ...rowList];

  selection.ranking ??= rankColumns([rows, otherRows]);
  selection.rule ??= group ?? findRule([rows, otherRows], selection.ranking);
  const comparedGroup = data.groups[state.comparedGroupIndex];
  const rowSets = [rows, comparedGroup ? findGroupRows(state.comparedGroupIndex) : otherRows];
  const shifts = rankContributions(size.contributions, ...rowSets);
  return [
    summary,
    createElement("div.rule-box", createRuleText(selection.rule)),
    ...(selection.query ? rowList : []),
    data.groups.length > 1 && createComparisonSelect(selection),
    createElement("h3", "How their values differ"),
    createElement("p.secondary", "Medians, or shares of a category. These rows are in blue."),
    createDifferenceTable(comparedGroup ? rankColumns(rowSets) : selection.ranking, rowSets, comparedGroup ? `Group ${comparedGroup.name}` : "Others"),
    ...(shifts.length ? [
      createElement("h3", "What moves them apart on the map"),
      createElement("p.secondary", "Each feature's part of the distance between the two mean positions."),
      createShiftTable(shifts, createColumnLink),
    ] : []),
    ...(selection.query ? [] : rowList),
  ];
}

function createPanelContent(selection, size) {
  if (!selection) return createGroupList();
  const { rows, title } = selection;
  const download = Object.assign(createButton("button", () => downloadSelection(rows, size), "Download CSV"), { id: "download-selection" });
  const clear = Object.assign(createButton("button", () => setState({ selection: null }), "Clear"), { id: "clear-selection" });
  const heading = createElement("div.heading", createElement("h2", rows.length === 1 ? formatRowName(rows[0]) : title), rows.length > 0 && download, clear);
  if (!rows.length) {
    const scope = allRows.length < data.rowCount ? "plotted " : "";
    return [heading, createElement("p", `No ${scope}row matches. Try a row number, a category, or a condition such as column > 5.`)];
  }
  return [heading, ...(rows.length === 1 ? createRowExplanation(rows[0], size) : createSelectionExplanation(selection, size))];
}

function renderPanel(selection, size) {
  const panel = getElement("panel"), focused = document.activeElement, hadFocus = panel.contains(focused);
  panel.replaceChildren(...createPanelContent(selection, size).filter(Boolean));
  if (focused.id !== "compared-group") panel.scrollTop = 0;
  if (hadFocus) (focused.id === "compared-group" ? getElement(focused.id) ?? panel : panel).focus({ preventScroll: true });
  getElement("announcement").textContent = selection ? `${selection.title}, ${formatCount(selection.rows.length, "row")}` : "";
}
