// Finding rows by number, by a condition such as "mass > 4000", or by an identifier or a category.

function findRowsByCondition(query) {
  const [, name, sign, text] = query.match(/^`?(.+?)`?\s*(<=|>=|==|!=|<|>|=)\s*["']?(.+?)["']?$/) ?? [];
  const column = data.columns.find((each) => each.name.toLowerCase() === name);
  if (!column) return null;
  const operator = sign === "=" ? "==" : sign;
  const operand = column.levels ? column.levels.findIndex((level) => level.toLowerCase() === text) : Number(text);
  if (column.levels ? operand < 0 || !["==", "!="].includes(operator) : Number.isNaN(operand)) return null;
  return filterRows(allRows, [{ column, operator, operand }]);
}

// Exact matches exclude partial ones, so that "male" does not find "female".
function findRowsByText(query, isMatch) {
  const mask = new Uint8Array(allRows.length), rowNumber = Number(query.match(/^(?:row\s*)?(\d+)$/)?.[1]);
  for (const row of allRows) mask[row] = rowNumbers[row] === rowNumber || isMatch(data.identifiers?.values[row] ?? "");
  for (const column of Number.isNaN(rowNumber) ? data.columns : []) {
    const matches = column.levels?.map(isMatch);
    if (matches?.includes(true)) getValues(column.array).forEach((code, row) => { mask[row] ||= matches[code]; });
  }
  return selectRows(allRows, (row) => mask[row]);
}

function searchRows(text) {
  const query = text.trim().toLowerCase();
  if (!query) return null;
  const exactRows = findRowsByText(query, (cell) => cell.toLowerCase() === query);
  const conditionRows = query.split(" and ").map(findRowsByCondition);
  const intersectRows = (first, second) => {
    const mask = createMask(second);
    return selectRows(first, (row) => mask[row]);
  };
  const rows = exactRows.length ? exactRows
    : conditionRows.every(Boolean) ? conditionRows.reduce(intersectRows)
    : findRowsByText(query, (cell) => cell.toLowerCase().includes(query));
  return { title: `Search: ${text.trim()}`, rows, query: text };
}
