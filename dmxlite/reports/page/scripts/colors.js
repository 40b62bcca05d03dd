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
const INK = "#1c2430";

const colorAt = (position) => PALETTE[position % PALETTE.length];
const stateColor = (state, position) => (state === "Missing" ? GREY : colorAt(position));
/** From white at 0 to a blue at 1 that dark text can still be read on. */
const tint = (share) => `color-mix(in srgb, #7fbde6 ${Math.round(100 * (share || 0))}%, white)`;
/** For values that have an order. */
const rampColor = (position, count) =>
  `color-mix(in srgb, #08457e ${Math.round(100 * (position / Math.max(1, count - 1)))}%, #b7d9f2)`;
