// Form controls. Each keeps its value in the address, and has it as its `current`.
// A panel lays its fields out in a row, above whatever else it holds.

const field = (label, ...controls) => h("label.field", h("span", label), controls);
/** Holds elements without being a box itself, so that nested fields share one row. */
const group = (...children) => h(".group", children);
const button = (label, onclick, attributes) =>
  h("button.button", { type: "button", onclick, ...attributes }, label);
const names = (things) => things.map((thing) => thing.name);

/** Tie `input` to a setting. `read()` gives the control's value, and the text to keep. */
function control(element, input, saved, read) {
  [element.current] = read();
  input.addEventListener(input.tagName === "SELECT" ? "change" : "input", () => {
    const [value, text] = read();
    element.current = value;
    saved.set(text);
    element.dispatchEvent(new Event("settled"));
  });
  return element;
}

/** Call `listener` with the controls' values, now and whenever one changes. */
function watch(controls, listener) {
  const call = () => listener(...controls.map((element) => element.current));
  for (const element of controls) element.addEventListener("settled", call);
  call();
}

/** What `draw` makes of the controls' values, kept up to date. */
function following(controls, draw) {
  const body = group();
  watch(controls, (...values) => show(body, draw(...values)));
  return body;
}

/** Its value is a position. `keys` stand for the options in the address. */
function selectField(label, options, { initial = 0, id = slug(label), keys = options } = {}) {
  const saved = setting(id);
  const list = h(
    "select",
    options.map((option) => h("option", option)),
  );
  list.selectedIndex = saved.positionIn(keys, initial);
  const read = () => [list.selectedIndex, keys[list.selectedIndex]];
  return control(field(label, list), list, saved, read);
}

/** A list, and below it `draw(position)` for the chosen option. One option needs no list. */
function choose(label, options, draw, settings) {
  if (!options.length) return empty(`There is no ${label.toLowerCase()} to show.`);
  if (options.length === 1) return draw(0);
  const list = selectField(label, options, settings);
  list.classList.add("subject");
  return group(list, following([list], draw));
}

const chooseNamed = (label, things, draw, settings) =>
  choose(label, names(things), (position) => draw(things[position], position), settings);

function slider(label, { min = 0, max, initial = min, describe = whole, id = slug(label) }) {
  const [saved, output] = [setting(id), h("span.value")];
  const kept = Number.parseInt(saved.get(), 10);
  const value = Number.isNaN(kept) ? initial : kept;
  const input = h("input", { type: "range", min, max, value, "aria-label": label });
  return control(field([label, output], input), input, saved, () => {
    output.textContent = describe(input.valueAsNumber);
    input.setAttribute("aria-valuetext", output.textContent);
    return [input.valueAsNumber, input.value];
  });
}

/**
 * Its value is NaN for text that is no number from `min` up. With no `initial` it may be left
 * empty, and is then null. It says how it reads any text that is not plain digits.
 */
function numberField(label, { initial = null, min = -Infinity } = {}) {
  const [saved, reading] = [setting(slug(label)), h("span.value")];
  // Numbers are kept with a point, so that a link means the same in every language.
  const kept = saved.get() ?? String(initial ?? "");
  const input = h("input.amount", {
    type: "text",
    inputmode: min >= 0 ? "decimal" : null,
    placeholder: initial === null ? "any" : null,
    "aria-label": label,
    value: String(Number(kept)) === kept ? exact(kept) : kept.trim(),
  });
  return control(field([label, reading], input), input, saved, () => {
    const [text, value] = [input.value.trim(), parseNumber(input.value)];
    const isBlank = !text && initial === null;
    const isValid = value >= min && Math.abs(value) <= 1e100;
    input.setAttribute("aria-invalid", !isValid && !isBlank);
    reading.textContent = isValid && text !== exact(value) ? `= ${exact(value)}` : "";
    if (isBlank) return [null, null];
    return isValid ? [value, String(value)] : [NaN, text || " "];
  });
}

/** The sentence to show in place of a view while any of its number fields is wrong. */
function wrongNumbers(fields, need = "a number") {
  const wrong = fields.filter((element) => Number.isNaN(element.current));
  const labels = wrong.map((element) =>
    strong(element.querySelector("input").getAttribute("aria-label")),
  );
  return (
    wrong.length > 0 &&
    warning(listed(labels), wrong.length > 1 ? " each need " : " needs ", need, ".")
  );
}

function checkbox(label, initial, id = slug(label)) {
  const [saved, input] = [setting(id), h("input", { type: "checkbox" })];
  input.checked = saved.get() === null ? initial : saved.get() === "1";
  const read = () => [input.checked, input.checked === initial ? null : Number(input.checked)];
  return control(h("label.check", input, label), input, saved, read);
}

const FILTER_HELP = [
  "Keeps the rows that match every term:",
  "ham – text that holds it",
  '"ham" – exactly that value',
  "cases>100 – a comparison, in the column whose name starts so",
].join("\n");

function searchBox(label, id, placeholder = "Filter") {
  const saved = setting(id);
  const attributes = { placeholder, title: FILTER_HELP, "aria-label": label, value: saved.get() };
  const input = h("input", { type: "search", ...attributes });
  return control(input, input, saved, () => [input.value, input.value]);
}
