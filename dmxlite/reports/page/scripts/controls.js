// Form controls. A panel lays its fields out in a row, above whatever else it holds.

const field = (label, ...controls) => h("label.field", h("span", label), controls);
/** Holds elements without being a box itself, so that nested fields share one row. */
const group = (...children) => h(".group", children);
const button = (label, onclick, attributes) =>
  h("button.button", { type: "button", onclick, ...attributes }, label);

function select(options, chosen, onChange) {
  const element = h("select", { onchange: () => onChange(element.selectedIndex) });
  show(
    element,
    options.map((option) => h("option", option)),
  ).selectedIndex = chosen;
  return element;
}

/**
 * A list, and below it `draw(position)` for the chosen option.
 * `memory` is a Map that keeps the choice when the list is built again.
 */
function choose(label, options, draw, { initial = 0, memory } = {}) {
  const body = group();
  const remembered = options.indexOf(memory?.get(label));
  const first = remembered < 0 ? initial : remembered;
  const list = select(options, first, (at) => {
    memory?.set(label, options[at]);
    show(body, draw(at));
  });
  return group(field(label, list), show(body, draw(first)));
}

const names = (things) => things.map((thing) => thing.name);
const chooseNamed = (label, things, draw, options) =>
  things.length
    ? choose(label, names(things), (at) => draw(things[at], at), options)
    : empty("There is nothing to show.");

/** `onInput(value)` is called at once, and on every move. */
function slider(label, { min = 0, max, step = 1, value = min, describe = whole }, onInput) {
  const input = h("input", {
    type: "range",
    min,
    max,
    step,
    value,
    "aria-label": label,
    oninput: update,
  });
  const output = h("span.value");
  function update() {
    output.textContent = describe(input.valueAsNumber);
    input.setAttribute("aria-valuetext", output.textContent);
    onInput(input.valueAsNumber);
  }
  update();
  return field([label, output], input);
}

/** What is not a number from `min` up is marked, and reported as NaN. */
function numberField(label, value, onInput, min = null) {
  const input = h("input", { type: "number", step: "any", value, min, oninput: update });
  function update() {
    const isValid = input.checkValidity() && (input.value !== "" || value === null);
    input.setAttribute("aria-invalid", !isValid);
    onInput(isValid ? input.valueAsNumber : NaN);
  }
  return field(label, input);
}

function checkbox(label, isChecked, onChange) {
  const input = h("input", { type: "checkbox", onchange: () => onChange(input.checked) });
  input.checked = isChecked;
  return h("label.check", input, label);
}
