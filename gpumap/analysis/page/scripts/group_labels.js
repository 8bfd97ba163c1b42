// The groups' names on the map: a number at each center, and the rule where it covers nothing.

const MAX_LABELED_GROUPS = 30, MAX_GROUPS_WITH_RULES = 8, MAX_LABEL_LINE_LENGTH = 50;
const LABEL_CHARACTER_WIDTH = 7, LABEL_LINE_HEIGHT = 16, LABEL_GAP = 8;

// Plotly reads text as a subset of HTML.
const escapeMarkup = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

function buildGroupAnnotations(plot) {
  const sample = allRows.subarray(0, Math.min(plot.axes[0].length, 5000));
  const points = Array.from(sample, (row) => plot.convertToPixels(plot.axes[0][row], plot.axes[1][row]));
  const labelBoxes = [], annotations = [];
  const overlapsBox = ([x, y, width, height], [otherX, otherY, otherWidth = 8, otherHeight = 8]) =>
    2 * Math.abs(x - otherX) < width + otherWidth && 2 * Math.abs(y - otherY) < height + otherHeight;
  const isFree = (box) =>
    Math.abs(box[0] - PLOT_MARGIN.l - plot.width / 2) < (plot.width - box[2]) / 2 &&
    Math.abs(box[1] - PLOT_MARGIN.t - plot.height / 2) < (plot.height - box[3]) / 2 &&
    !labelBoxes.some((other) => overlapsBox(box, other)) && !points.some((point) => overlapsBox(box, point));

  data.groups.slice(0, MAX_LABELED_GROUPS).forEach((group, groupIndex) => {
    const rows = selectRows(findGroupRows(groupIndex).subarray(0, 1000), (row) => row < plot.axes[0].length);
    if (!rows.length) return;
    const sorted = plot.axes.map((values) => sortValues(values, rows)), [x, y] = sorted.map(computeMedian);
    const [centerX, centerY] = plot.convertToPixels(x, y);
    const [left, bottom] = plot.convertToPixels(sorted[0][0], sorted[1][0]);
    const [right, top] = plot.convertToPixels(sorted[0].at(-1), sorted[1].at(-1));
    const findFreeBox = (width, height) => [
      [centerX, top - height / 2 - LABEL_GAP], [centerX, bottom + height / 2 + LABEL_GAP],
      [right + width / 2 + LABEL_GAP, centerY], [left - width / 2 - LABEL_GAP, centerY],
      ...[top - height / 2 - LABEL_GAP, bottom + height / 2 + LABEL_GAP].flatMap((boxY) => [[left + width / 2, boxY], [right - width / 2, boxY]]),
    ].map((center) => [...center, width, height]).find(isFree);

    const lines = group.conditions.map((condition, index) => `${index ? "and " : ""}${condition}`);
    const length = Math.max(0, ...lines.map((line) => line.length));
    const ruleBox = length > 0 && length <= MAX_LABEL_LINE_LENGTH && data.groups.length <= MAX_GROUPS_WITH_RULES &&
      findFreeBox(length * LABEL_CHARACTER_WIDTH + 8, (lines.length + 1) * LABEL_LINE_HEIGHT + 6);
    const box = ruleBox || findFreeBox(18, 18) || [centerX, centerY, 18, 18];
    labelBoxes.push(box);
    const text = ruleBox ? [`<b>Group ${group.name}</b>`, ...lines.map(escapeMarkup)].join("<br>") : `<b>${group.name}</b>`;
    annotations.push({
      x, y, text, ax: box[0] - centerX, ay: box[1] - centerY, arrowhead: 0, arrowwidth: 1, arrowcolor: "rgba(28,35,48,0.35)",
      align: "left", bgcolor: "rgba(255,255,255,0.9)", bordercolor: "#c9cfd9", borderpad: 2, font: { color: "#1c2330" },
    });
  });
  return annotations;
}
