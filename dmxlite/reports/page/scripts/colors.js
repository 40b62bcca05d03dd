// Okabe and Ito's colours, then some of Paul Tol's. Both sets were made for colour-blind readers.

const PALETTE = [
  "#0072b2",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#d55e00",
  "#332288",
  "#ddcc77",
  "#882255",
  "#44aa99",
];
const GREY = "#a9b1bd";
const PALE_GREY = "#dfe3ea";
const INK = "#1c2430";
// Hues this far apart never repeat, and neighbours differ much.
const GOLDEN_ANGLE = 137.508;

function colorAt(position) {
  const hue = Math.round((position * GOLDEN_ANGLE) % 360);
  return PALETTE[position] ?? `hsl(${hue}, 60%, ${[34, 48, 62][position % 3]}%)`;
}

const stateColor = (state, position) => (state === "Missing" ? GREY : colorAt(position));
/** A colour of `colorAt`, mostly transparent, in a form that Plotly reads. */
const faint = (color) =>
  color.startsWith("#") ? `${color}2b` : color.replace("hsl", "hsla").replace(")", ", 0.17)");
/** From white at 0 to a shade at 1 that dark text can still be read on. */
const tint = (share, color = PALETTE[0]) =>
  `color-mix(in srgb, ${color} ${Math.round(42 * (share || 0))}%, white)`;
/** For values that have an order. */
const rampColor = (position, count) =>
  `color-mix(in srgb, #08457e ${Math.round(100 * (position / Math.max(1, count - 1)))}%, #b7d9f2)`;
