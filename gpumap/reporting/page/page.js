"use strict";
const form = document.getElementById("filters");
const panel = document.getElementById("details");
let selectedButton = null;

// A filter with no checked option excludes nothing.
function applyFilters() {
  const excludedTags = new Set();
  const descriptions = [];
  for (const fieldset of form.querySelectorAll("fieldset")) {
    const inputs = [...fieldset.querySelectorAll("input")];
    const checked = inputs.filter((input) => input.checked);
    if (!checked.length) continue;
    inputs.filter((input) => !input.checked).forEach((input) => excludedTags.add(input.value));
    const titles = checked.map((input) => input.parentElement.textContent.trim());
    descriptions.push(`${fieldset.querySelector("legend").textContent}: ${titles.join(", ")}.`);
  }
  for (const table of document.querySelectorAll("table")) {
    const columns = [...table.tHead.rows[0].cells].map((cell) => isExcluded(cell, excludedTags));
    for (const row of table.rows) {
      row.hidden = isExcluded(row, excludedTags);
      [...row.cells].forEach((cell, index) => (cell.hidden = columns[index]));
    }
    for (const body of table.tBodies) body.hidden = [...body.rows].every((row) => row.hidden);
  }
  document.getElementById("filter-status").textContent = descriptions.length
    ? `${descriptions.join(" ")} Ranks, means over data sets, notes and figures still use all runs.`
    : "";
  form.querySelector("[type=reset]").disabled = !descriptions.length;
  showDetails(null);
}

// A row of two methods stays while either is selected.
function isExcluded(element, excludedTags) {
  const tags = JSON.parse(element.dataset.tags ?? "[]");
  const listAlternatives = (tag) => tags.filter((other) => other.split(":")[0] === tag.split(":")[0]);
  return tags.some((tag) => listAlternatives(tag).every((other) => excludedTags.has(other)));
}

function showDetails(button) {
  selectedButton?.removeAttribute("aria-expanded");
  selectedButton = button;
  panel.hidden = !button;
  if (!button) return;
  button.setAttribute("aria-expanded", "true");
  const cell = button.parentElement;
  const table = cell.closest("table");
  const headings = [...table.tHead.rows[0].cells].map((heading) => heading.textContent);
  const keys = [...cell.parentElement.cells]
    .slice(0, Number(table.dataset.keyCount))
    .map((key, index) => (index ? `${headings[index]} ` : "") + key.textContent);
  panel.querySelector("h3").textContent = [...keys, headings[cell.cellIndex]].join(", ");
  panel.querySelector("dl").replaceChildren(
    ...JSON.parse(button.dataset.details).flatMap(([term, value]) => [
      Object.assign(document.createElement("dt"), { textContent: term }),
      Object.assign(document.createElement("dd"), { textContent: value }),
    ]),
  );
  // The panel must not cover its own cell.
  panel.classList.remove("top");
  const cellBottom = cell.getBoundingClientRect().bottom;
  panel.classList.toggle("top", cellBottom > panel.getBoundingClientRect().top);
}

form.hidden = !document.querySelector("table");
form.addEventListener("change", applyFilters);
form.addEventListener("reset", () => {
  form.querySelectorAll("input").forEach((input) => (input.checked = false));
  applyFilters();
});
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-details]");
  if (button) showDetails(button === selectedButton ? null : button);
  else if (!panel.contains(target) || target.closest("button")) showDetails(null);
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && showDetails(null));

// Paper does not scroll: shrink a table whose columns, at about 62 pixels each, exceed A4's width.
window.addEventListener("beforeprint", () => {
  for (const table of document.querySelectorAll("table")) {
    const columnCount = table.tHead.querySelectorAll("th:not([hidden])").length;
    table.style.setProperty("--print-zoom", Math.min(1, 11 / columnCount));
  }
});
