// The explanation of one row: the conditions that it met, and its largest contributions.

const MAX_CONDITION_VALUES = 8;
const columnsByName = new Map(data.columns.map((column) => [column.name, column]));

// Such as "mass = 3750", or only the name if the column exceeded the page's size limit.
function createCellText(name, row) {
  const column = columnsByName.get(name);
  if (!column) return createElement("span", name);
  return createElement("span", createColumnLink(name), " = ", createElement(column.levels ? "span" : "span.number", formatCell(column, row) || "missing"));
}

function createConditionList({ codes, regions, conditions }, row) {
  const region = regions[getValues(codes)[row]];
  const heading = createElement("h3", "Conditions that it met");
  if (!region) return [heading, createElement("p.secondary", "This map has too many regions for the page to hold them all.")];
  const items = region.map((index) => {
    const { text, columns } = conditions[index];
    const cells = columns.slice(0, MAX_CONDITION_VALUES).flatMap((name, position) => [position ? ", " : "with ", createCellText(name, row)]);
    return createElement("li", createElement("span.rule", createCode(text)), createElement("span.secondary", cells, columns.length > MAX_CONDITION_VALUES && ", …"));
  });
  return items.length ? [heading, createElement("ul.conditions", items)] : [];
}

function createRowExplanation(row, size) {
  const groupIndex = getValues(data.groupColumn.array)[row];
  const groupLink = data.groups[groupIndex] &&
    createButton("button.link", () => setState({ selection: createGroupSelection(groupIndex) }), `group ${data.groups[groupIndex].name}`);
  const cells = data.columns.toSorted((first, second) => first.position - second.position).map((column) =>
    [createColumnLink(column.name), createElement(column.levels ? "span" : "span.number", formatCell(column, row) || "missing")]);
  const values = createElement("details", createElement("summary", "All its values"), createTable("values", ["Column", "Value"], cells));
  const coordinates = data.axisNames.map((_, axis) => getValues(size.axes[axis])[row]);
  if (!coordinates.every(Number.isFinite)) return [createElement("p", "This row is not among those drawn at this size."), values];

  const position = coordinates.flatMap((value, axis) =>
    [axis ? ", " : "At ", createElement("span.number", `${data.axisNames[axis]} = ${formatNumber(value, 4)}`)]);
  const label = data.columns.find((column) => column.isLabel), shifts = rankContributions(size.contributions, [row]);
  return [
    createElement("p.position", position, groupLink ? [", in ", groupLink] : [], label ? ["; ", createCellText(label.name, row)] : []),
    ...(shifts.length ? [
      createElement("h3", "Largest contributions"),
      createElement("p.secondary", "Each value's part of the row's position, from a reference point."),
      createShiftTable(shifts, (name) => createCellText(name, row)),
    ] : []),
    ...createConditionList(size.regions, row),
    values,
  ];
}
