// Saving the selection as CSV, and a mapping as JSON.

function downloadFile(name, type, content) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  Object.assign(createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// `data.escapedTexts` has the replacement of each text that a spreadsheet would evaluate.
function downloadSelection(rows, size) {
  const escapedTexts = new Map(data.escapedTexts);
  const quoteText = (text) => `"${(escapedTexts.get(text) ?? text).replaceAll('"', '""')}"`;
  const createField = ({ name, array, levels }) => {
    const values = getValues(array), texts = levels?.map(quoteText), digitCount = array.type === "f4" && !array.offset ? 8 : 17;
    return [name, (row) => (Number.isFinite(values[row]) ? texts?.[values[row]] ?? +values[row].toPrecision(digitCount) : "")];
  };
  const fields = [
    ["row", (row) => rowNumbers[row]],
    ...data.axisNames.map((name, index) => createField({ name, array: size.axes[index] })),
    createField({ ...data.groupColumn, name: "group" }),
    ...(data.identifiers ? [[data.identifiers.name, (row) => quoteText(data.identifiers.values[row])]] : []),
    ...data.columns.toSorted((first, second) => first.position - second.position).map(createField),
  ];
  const names = new Set();
  for (let [name] of fields) {
    name = escapedTexts.get(name) ?? name;
    while (names.has(name)) name += "_input";
    names.add(name);
  }
  const lines = Array.from(sortByRowNumber(rows), (row) => fields.map(([, formatField]) => formatField(row)).join(","));
  downloadFile("selection.csv", "text/csv", `${[[...names].map(quoteText).join(","), ...lines].join("\n")}\n`);
}

const downloadMapping = (size) => downloadFile(size.fileName, "application/json", size.json);
