// Creating elements and formatting numbers. Text from the table only ever becomes a text node.

const getElement = (id) => document.getElementById(id);

// `descriptor` is a tag name with optional classes, such as "td.numeric".
function createElement(descriptor, ...children) {
  const [tagName, ...classNames] = descriptor.split(".");
  const element = document.createElement(tagName);
  element.classList.add(...classNames);
  element.append(...children.flat().filter((child) => child !== null && child !== false));
  return element;
}

function createButton(descriptor, onclick, ...children) {
  return Object.assign(createElement(descriptor, ...children), { type: "button", onclick });
}

function setStyle(element, style) {
  Object.assign(element.style, style);
  return element;
}

function createTable(className, headings, rows) {
  const header = createElement("tr", headings.map((heading) => createElement("th", heading)));
  const body = rows.map((cells) => createElement("tr", cells.map((cell) => createElement("td", cell))));
  return createElement("div.scrollable", createElement(`table.${className}`, header, body));
}

// A line breaks at the spaces of `text`, and within a long name, but never within a number.
function createCode(text) {
  const parts = text.split(/((?<![\w.])-?\d[\d.]*(?:e[+-]?\d+)?(?!\w))/);
  return createElement("code", parts.map((part, index) => (index % 2 ? createElement("span.number", part) : part)));
}

function formatNumber(value, digitCount = 7) {
  const integerDigitCount = Math.abs(value) < 1e12 ? Math.abs(value).toFixed(0).length : 0;
  return String(+value.toPrecision(Math.max(digitCount, integerDigitCount)));
}

const formatInteger = (count) => count.toLocaleString("en");
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;

// Only exactly 0 and 1 are shown as 0% and 100%.
function formatPercent(fraction) {
  if (fraction > 0 && fraction < 0.005) return "<1%";
  return `${Math.min(Math.round(100 * fraction), fraction < 1 ? 99 : 100)}%`;
}
