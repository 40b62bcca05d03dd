// Small pieces that many views share.

/** The sentence that leads a view. */
const answer = (...text) => h("p.answer", { role: "status" }, text);
/** In place of a view, and saying why there is none. */
const empty = (text) => h("p.answer.empty", { role: "status" }, text);
const warning = (...text) => h("p.warning", { role: "status" }, text);
const bullets = (texts) =>
  h(
    "ul.path",
    texts.map((text) => h("li", text)),
  );
const chips = (texts) => texts.map((text) => [h("span.chip", text), " "]);
const hint = (...text) => h("p.hint", text);
const card = (title, ...children) => h("section.card", title && h("h2", title), children);
const split = (main, side) => h(".split", main, side);
const swatch = (color) => h("span.swatch", { style: { background: color } });
const keyed = (color, label) => h("span.keyed", swatch(color), h("span", label));
const legend = (labels, colors) =>
  h(
    ".legend",
    labels.map((label, index) => keyed(colors[index], label)),
  );
const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
const notes = (texts) => texts.length > 0 && h("aside.notes", h("h2", "Left out"), bullets(texts));
const widthOf = (share) => `${100 * Math.min(1, Math.max(0, share || 0))}%`;

/** A share as a bar, with a figure beside it. */
const bar = (share, text, color = colorAt(0)) =>
  h(
    "span.bar",
    h("span.track", h("span", { style: { width: widthOf(share), background: color } })),
    h("span.figure", text),
  );

/** A bar to the left of the middle for a score above 0, or to the right for one below. */
const twoSidedBar = (share, text) =>
  h(
    "span.two-sided",
    [share > 0, share < 0].map((isSide, side) =>
      h(
        "span",
        isSide && [
          h("i", { style: { width: widthOf(0.78 * Math.abs(share)), background: colorAt(side) } }),
          text,
        ],
      ),
    ),
  );

/** A histogram in one bar. What the shares leave over stays empty. */
function stack(shares, labels, colors) {
  const title = labels.map((label, index) => `${label}: ${percent(shares[index])}`).join("\n");
  const parts = shares.map(
    (share, index) =>
      share > 0 && h("span", { style: { width: widthOf(share), background: colors[index] } }),
  );
  return h("span.stack", { role: "img", "aria-label": title, title }, parts);
}

/** The key to `tint`. */
const shadeScale = (low, high, color) =>
  h(
    ".scale",
    low,
    h("span", { style: { background: `linear-gradient(to right, white, ${tint(1, color)})` } }),
    high,
  );

/** A scrolling list of controls, with a box to find one by its label if they are many. */
function findable(controls, labels, id) {
  const search = searchBox("Find", `${id}.find`, "Find");
  watch([search], (query) => {
    const found = new Set(matching(labels, [textColumn("Name", (label) => label)], query));
    for (const [index, element] of controls.entries()) element.hidden = !found.has(labels[index]);
  });
  return [ifNeeded(search, controls), h(".fields", controls)];
}

const sidesTitle = (left, right) =>
  h("span.two-sided", h("span", keyed(colorAt(0), left)), h("span", keyed(colorAt(1), right)));
