// A short rule for a selection made in the browser: a beam search on F1. Its text is a pandas query.

const MAX_CONDITION_COUNT = 4, BEAM_WIDTH = 6, MAX_RULE_COLUMNS = 30, MAX_SEARCHED_ROWS = 2500;
// A further condition must raise F1 by this much.
const MIN_F1_GAIN = 0.005;
// As in Mapping.explain_groups, a rule fits if it has this F1, and half the error of selecting all rows.
const MIN_F1 = 0.7;
const COMPARISONS = {
  "<": (value, operand) => value < operand,
  "<=": (value, operand) => value <= operand,
  ">": (value, operand) => value > operand,
  ">=": (value, operand) => value >= operand,
  "==": (value, operand) => value === operand,
  "!=": (value, operand) => value !== operand,
};

function filterRows(rows, conditions) {
  return conditions.reduce((remainingRows, { column, operator, operand }) => {
    const values = getValues(column.array), compare = COMPARISONS[operator];
    return selectRows(remainingRows, (row) => compare(values[row], operand));
  }, rows);
}

// The number with the fewest digits that is above `low` and at most `high`.
function findRoundThreshold(low, high) {
  if (low < 0 && high >= 0) return 0;
  for (let digitCount = 1; digitCount < 17; digitCount++) {
    for (const value of [(low + high) / 2, high]) {
      const threshold = +value.toPrecision(digitCount);
      if (low < threshold && threshold <= high) return threshold;
    }
  }
  return high;
}

// `sample.weights[row]` is the number of rows that a sampled row represents, negative if unselected.
function findBestCondition({ column, sortedRows }, isCovered, { weights, positiveCount }) {
  const values = getValues(column.array), bins = [], total = [0, 0], present = [0, 0];
  for (const row of sortedRows) {
    if (!isCovered[row]) continue;
    const side = +(weights[row] < 0), weight = Math.abs(weights[row]);
    total[side] += weight;
    if (Number.isNaN(values[row])) continue;
    present[side] += weight;
    if (bins.at(-1)?.value !== values[row]) bins.push({ value: values[row], counts: [0, 0] });
    bins.at(-1).counts[side] += weight;
  }
  let best = { f1: 0 };
  const considerCondition = (truePositives, falsePositives, operator, index) => {
    const f1 = (2 * truePositives) / (truePositives + falsePositives + positiveCount);
    if (f1 > best.f1 + 1e-12) best = { f1, operator, index };
  };
  if (column.levels) {
    bins.forEach(({ counts }, index) => considerCondition(...counts, "==", index));
    bins.forEach(({ counts }, index) => considerCondition(total[0] - counts[0], total[1] - counts[1], "!=", index));
    return { ...best, column, operand: bins[best.index]?.value };
  }
  for (let index = 1, positives = 0, negatives = 0; index < bins.length; index++) {
    positives += bins[index - 1].counts[0];
    negatives += bins[index - 1].counts[1];
    considerCondition(positives, negatives, "<", index);
    considerCondition(present[0] - positives, present[1] - negatives, ">=", index);
  }
  return { ...best, column, operand: best.f1 && findRoundThreshold(bins[best.index - 1].value, bins[best.index].value) };
}

function searchConditions(rowSets, columns) {
  const sample = { weights: new Float64Array(allRows.length), positiveCount: rowSets[0].length };
  const sampledRows = rowSets.flatMap((rows, side) => {
    const leadingRows = [...rows.subarray(0, MAX_SEARCHED_ROWS)];
    for (const row of leadingRows) sample.weights[row] = ((side ? -1 : 1) * rows.length) / leadingRows.length;
    return leadingRows;
  });
  const candidates = columns.map((column) => {
    const values = getValues(column.array), isMissing = (row) => Number.isNaN(values[row]);
    const sortedRows = sampledRows.filter((row) => !isMissing(row)).sort((first, second) => values[first] - values[second]);
    return { column, sortedRows: [...sortedRows, ...sampledRows.filter(isMissing)] };
  });
  const extendRule = (conditions) => {
    const isCovered = createMask(filterRows(sampledRows, conditions));
    return candidates
      .map((candidate) => findBestCondition(candidate, isCovered, sample))
      .filter(({ f1 }) => f1 > 0)
      .map((condition) => ({ conditions: [...conditions, condition], f1: condition.f1 }));
  };
  const sortByF1 = (rules) => rules.sort((first, second) => second.f1 - first.f1);
  // An early threshold is often too strict once later conditions exist.
  const refineRule = (rule) => rule.conditions.reduce((current, condition) => {
    const [best] = sortByF1(extendRule(current.conditions.filter((other) => other !== condition)));
    return best?.f1 > current.f1 ? best : current;
  }, rule);
  let beam = [{ conditions: [] }], best = { conditions: [], f1: 0 };
  for (let depth = 0; depth < MAX_CONDITION_COUNT && beam.length && best.f1 < 1; depth++) {
    beam = sortByF1(beam.flatMap(({ conditions }) => extendRule(conditions)))
      .filter((rule, index, rules) => rule.f1 !== rules[index - 1]?.f1)
      .slice(0, BEAM_WIDTH);
    if (depth && beam.length) beam[0] = refineRule(beam[0]);
    if (beam[0]?.f1 > best.f1 + MIN_F1_GAIN) best = beam[0];
  }
  return best.conditions;
}

// `ranking` is the result of rankColumns. Precision and recall are measured on all rows of `rowSets`.
function findRule(rowSets, ranking) {
  const columns = ranking.map(({ column }) => column).filter((column) => column.queryName).slice(0, MAX_RULE_COLUMNS);
  const conditions = searchConditions(rowSets, columns);
  const [truePositives, falsePositives] = rowSets.map((rows) => filterRows(rows, conditions).length);
  const precision = truePositives / (truePositives + falsePositives), recall = truePositives / rowSets[0].length;
  const formatCondition = ({ column, operator, operand }) =>
    `${column.queryName} ${operator} ${column.levels ? column.queryLevels[operand] : operand}`;
  const trivialF1 = (2 * rowSets[0].length) / (rowSets[0].length + allRows.length);
  const fits = (2 * precision * recall) / (precision + recall) >= Math.max(MIN_F1, (1 + trivialF1) / 2);
  return { conditions: fits ? conditions.map(formatCondition) : [], precision, recall };
}
