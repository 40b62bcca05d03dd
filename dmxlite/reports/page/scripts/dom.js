// Building elements. Text only ever becomes a text node or an attribute's value, never markup.

/** `h("td.number", {title}, ...children)`. The attributes are optional, and `on...` are listeners. */
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag || "div"), classes, rest);
}

function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

function fill(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style")
      for (const rule of Object.entries(value)) element.style.setProperty(...rule);
    else if (value !== undefined && value !== null) element.setAttribute(name, value);
  }
  return show(element, rest);
}

/** Replace an element's children. Lists are flattened, and null and false are skipped. */
function show(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false) element.append(child);
  }
  return element;
}

let idCount = 0;
const newId = () => `id${++idCount}`;
const range = (count) => Array.from({ length: count }, (_, index) => index);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const most = (values) => values.reduce((best, value) => Math.max(best, value), -Infinity);
const least = (values) => values.reduce((best, value) => Math.min(best, value), Infinity);
const indexOfMost = (values) => values.indexOf(most(values));
