// How two sets of rows differ: in their values, and in the contributions to their coordinates.

const HISTOGRAM_BIN_COUNT = 20;
// A sample of this size from each set ranks the numeric columns.
const MAX_RANKING_ROWS = 5000;

// Ignores missing values, and the rows past the end of `values`.
function computeMoments(values, rows, [low, high] = [-Infinity, Infinity], maxRowCount = Infinity) {
  let count = 0, origin = 0, sum = 0, squareSum = 0;
  for (let index = 0; index < Math.min(rows.length, maxRowCount); index++) {
    const value = Math.max(low, Math.min(high, values[rows[index]]));
    if (Number.isNaN(value)) continue;
    // Relative to the first value, the sums keep their precision.
    if (!count++) origin = value;
    sum += value - origin;
    squareSum += (value - origin) ** 2;
  }
  return { mean: origin + sum / count, variance: squareSum / count - (sum / count) ** 2 };
}

function computeFractions(binCount, rows, getBin) {
  const counts = new Array(binCount).fill(0);
  for (let index = 0; index < rows.length; index++) {
    const bin = getBin(rows[index]);
    if (bin >= 0) counts[bin]++;
  }
  return counts.map((count) => count / rows.length);
}

// The difference of the means, in standard deviations of an equal mixture of both sets.
function computeSeparation(first, second) {
  const difference = first.mean - second.mean;
  return Math.abs(difference) / Math.sqrt((first.variance + second.variance) / 2 + difference ** 2 / 4) || 0;
}

// Returns each column with its separation, highest first, and for categories the most distinct level.
function rankColumns(rowSets) {
  return data.columns.map((column) => {
    const values = getValues(column.array);
    if (!column.levels) return { column, separation: computeSeparation(...rowSets.map((rows) => computeMoments(values, rows, column.range, MAX_RANKING_ROWS))) };
    const fractionSets = rowSets.map((rows) => computeFractions(column.levels.length, rows, (row) => values[row]));
    const candidates = column.levels.map((level, code) => {
      const fractions = fractionSets.map((each) => each[code]);
      const separation = computeSeparation(...fractions.map((mean) => ({ mean, variance: mean * (1 - mean) })));
      // Of two complementary levels, the selection's own is the better description.
      return { column, level, fractions, separation: separation * (fractions[0] > fractions[1] ? 1 : 0.99) };
    });
    return candidates.reduce((best, each) => (each.separation > best.separation ? each : best), { column, separation: 0 });
  }).sort((first, second) => second.separation - first.separation);
}

function computeHistogram(column, rows) {
  const values = getValues(column.array), [low, high] = column.range;
  const getBin = (row) => Math.max(0, Math.min(HISTOGRAM_BIN_COUNT - 1, Math.floor((HISTOGRAM_BIN_COUNT * (values[row] - low)) / (high - low || 1))));
  return computeFractions(HISTOGRAM_BIN_COUNT, rows, getBin);
}

// The mean contributions of `rows`, minus those of `otherRows` if given, by decreasing length.
function rankContributions(contributions, rows, otherRows) {
  const computeMean = (array, rowSet) => (rowSet ? computeMoments(getValues(array), rowSet).mean : 0);
  return contributions.features
    .map(({ name, axes }) => ({ name, shifts: axes.map((array) => computeMean(array, rows) - computeMean(array, otherRows)) }))
    .filter(({ shifts }) => Math.hypot(...shifts) > 0)
    .sort((first, second) => Math.hypot(...second.shifts) - Math.hypot(...first.shifts));
}
