// The page's data, as arrays.py encodes it. A "row" is an index into the shuffled plotted rows.

const ARRAY_TYPES = { u1: Uint8Array, u2: Uint16Array, u4: Uint32Array, f2: Uint16Array, f4: Float32Array, f8: Float64Array };

function decodeBase64(text) {
  const characters = atob(text), bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return bytes;
}

const FLOAT16_VALUES = new Float32Array(2 ** 16).map((_, bits) => {
  const exponent = (bits >> 10) & 31, mantissa = bits & 1023;
  const magnitude = exponent === 31 ? NaN : (exponent ? 1024 + mantissa : 2 * mantissa) * 2 ** (exponent - 25);
  return bits >> 15 ? -magnitude : magnitude;
});

// Decodes on first use, so that a large page opens quickly.
function getValues(array) {
  if (array.values) return array.values;
  const { type, offset, divisor } = array, stored = new ARRAY_TYPES[type](decodeBase64(array.base64).buffer);
  const missingCode = type[0] === "u" ? 256 ** type[1] - 1 : NaN, values = new Float64Array(stored.length);
  for (let index = 0; index < values.length; index++) {
    const value = type === "f2" ? FLOAT16_VALUES[stored[index]] : stored[index];
    values[index] = value === missingCode ? NaN : (value + offset) / divisor;
  }
  return (array.values = values);
}

const data = JSON.parse(getElement("data").textContent);
const rowNumbers = getValues(data.rowNumbers);
const allRows = new Int32Array(rowNumbers.length).map((_, row) => row);
const defaultSize = data.sizes.find((size) => size.isDefault);

// Returns "" for a missing value.
function formatCell(column, row, digitCount = 7) {
  const value = getValues(column.array)[row];
  return Number.isNaN(value) ? "" : column.levels?.[value] ?? formatNumber(value, digitCount);
}

function formatRowName(row) {
  const identifier = data.identifiers?.values[row];
  return `Row ${rowNumbers[row]}${identifier ? `: ${identifier}` : ""}`;
}

const sortByRowNumber = (rows) => rows.slice().sort((first, second) => rowNumbers[first] - rowNumbers[second]);

// TypedArray's own filter and map are several times slower than these loops.
function selectRows(rows, isSelected) {
  const selectedRows = new Int32Array(rows.length);
  let count = 0;
  for (let index = 0; index < rows.length; index++) if (isSelected(rows[index])) selectedRows[count++] = rows[index];
  return selectedRows.slice(0, count);
}

function takeValues(values, rows) {
  const taken = new Float64Array(rows.length);
  for (let index = 0; index < rows.length; index++) taken[index] = values[rows[index]];
  return taken;
}

function createMask(rows) {
  const mask = new Uint8Array(allRows.length);
  for (let index = 0; index < rows.length; index++) mask[rows[index]] = 1;
  return mask;
}

function findOtherRows(rows) {
  const mask = createMask(rows);
  return selectRows(allRows, (row) => !mask[row]);
}

function findGroupRows(groupIndex) {
  const codes = getValues(data.groupColumn.array);
  return (data.groups[groupIndex].rows ??= selectRows(allRows, (row) => codes[row] === groupIndex));
}

// The finite values of `rows`, sorted. An array may cover only the leading rows.
function sortValues(values, rows) {
  return takeValues(values, selectRows(rows, (row) => Number.isFinite(values[row]))).sort();
}

const computeMedian = (sorted) => (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
