// The formulas of the chosen size, typeset or as text, with links from each term to its definition.

// Typeset formulas cannot wrap, so they shrink to this scale; below it the text is shown.
const MIN_TYPESET_SCALE = 0.75;
const MAX_TEXT_INDENT = 24;
// Null chooses by the width.
let formulaMode = null, formulaSize, formulaWidth;

function createFormulaText(text) {
  return createElement("pre", text.split("\n").map((line) => {
    const content = line.trimStart(), indent = line.length - content.length;
    // The library quotes any column whose name is that of a term or an axis.
    const parts = content.split(/("(?:[^"\\]|\\.)*"|\bterm\d+\b)/).map((part) =>
      (/^term\d+$/.test(part) ? createElement("span.term", part) : [...createCode(part).childNodes]));
    const element = createElement("div", parts.flat());
    element.style.setProperty("--indent", `min(${indent}ch, ${Math.min(indent, MAX_TEXT_INDENT) * 1.5}%)`);
    const name = line.match(/^((?:term|dim)\d+) = /)?.[1];
    if (name) element.dataset.name = name;
    return element;
  }));
}

// Returns whether the formulas fit the container's width.
function showTypesetFormulas(container, mathml) {
  // The library escapes every name in it.
  container.innerHTML = mathml;
  const content = container.firstElementChild;
  for (const name of content.querySelectorAll("msub")) {
    if (["term", "part"].includes(name.firstChild.textContent)) name.classList.add("term");
    const equation = name.closest("p");
    if (equation?.querySelector("math").firstElementChild === name) equation.dataset.name = name.textContent;
  }
  const details = [...content.querySelectorAll("details:not([open])")];
  for (const each of details) each.open = true;
  const scale = Math.min(1, content.clientWidth / (content.scrollWidth + 1) + (content.scrollWidth <= content.clientWidth));
  for (const each of details) each.open = false;
  content.style.zoom = Math.max(scale, MIN_TYPESET_SCALE);
  return scale >= MIN_TYPESET_SCALE;
}

function renderFormulas(size = formulaSize, mode = formulaMode) {
  const container = getElement("formulas");
  [formulaSize, formulaWidth] = [size, container.offsetWidth];
  const isTypeset = mode !== "text" && Boolean(size.mathml) && (showTypesetFormulas(container, size.mathml) || mode === "typeset");
  if (!isTypeset) container.replaceChildren(createFormulaText(size.text));
  Object.assign(getElement("show-typeset"), { ariaPressed: String(isTypeset), disabled: !size.mathml });
  getElement("show-text").ariaPressed = String(!isTypeset);
  getElement("formula-summary").textContent =
    `${formatCount(size.nodes, "node")}, using ${formatInteger(size.featureCount)} of ${formatCount(data.featureCount, "feature")}`;
  const names = [...container.querySelectorAll("[data-name]")].map(({ dataset }) => dataset.name)
    .sort((first, second) => second.startsWith("dim") - first.startsWith("dim"));
  getElement("definition").replaceChildren(new Option("Go to…", ""), ...names.map((name) => new Option(name)));
  getElement("definition").hidden = container.scrollHeight <= container.clientHeight;
}

function showDefinition(name) {
  const container = getElement("formulas"), definition = container.querySelector(`[data-name="${name}"]`);
  if (!definition) return;
  container.querySelector(".target")?.classList.remove("target");
  definition.classList.add("target");
  container.scrollTop += definition.getBoundingClientRect().top - container.getBoundingClientRect().top - 8;
  getElement("definition").value = name;
}

function listenToFormulas() {
  const container = getElement("formulas");
  for (const mode of ["typeset", "text"]) getElement(`show-${mode}`).onclick = () => renderFormulas(formulaSize, (formulaMode = mode));
  getElement("definition").onchange = ({ target }) => showDefinition(target.value);
  container.onclick = ({ target }) => showDefinition(target.closest(".term")?.textContent);
  addEventListener("resize", () => { if (formulaSize && container.offsetWidth !== formulaWidth) renderFormulas(); });
}
