// Making elements. Users' names only ever become text nodes, never markup.
"use strict";

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat());
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function chooser(label, texts, chosen, change) {
  const select = html("select", {"aria-label": label, change}, texts.map(text => html("option", {}, text)));
  select.selectedIndex = chosen;
  return select;
}

function searchBox(label, input) {
  return html("input", {type: "search", placeholder: label, "aria-label": label, input});
}

// For searching, without accents, case or underscores.
function folded(text) {
  return text.normalize("NFD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();
}

function save(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], {type}));
  html("a", {href, download: name}).click();
}

// Calls `draw` with the element's width whenever that changes, and so not while it is hidden.
function onWidth(element, draw) {
  let drawn = 0;
  new ResizeObserver(() => {
    const width = element.clientWidth;
    if (width && width !== drawn) setTimeout(() => draw(width));
    drawn = width || drawn;
  }).observe(element);
}

// The inverse of `packed` in packing.py.
function unpacked(values) {
  if (Array.isArray(values)) return values.map(value => value ?? NaN);
  const {low, high, count, bits} = values;
  if (count) return Array.from({length: count}, (_, i) => low + (high - low) * i / (count - 1));
  const bytes = atob(bits);
  return Array.from({length: bytes.length / 2}, (_, i) => {
    const level = bytes.charCodeAt(2 * i) + 256 * bytes.charCodeAt(2 * i + 1);
    return level === 65535 ? NaN : low + (high - low) * level / 65534;
  });
}
