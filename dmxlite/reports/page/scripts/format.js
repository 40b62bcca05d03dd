// Numbers as text, and text as numbers. Headlines, tables and tooltips all use these formats.
// A format is a function of a value. Its `finer()` is the same format with one more digit.

const DECIMAL_SIGN = (1.5).toLocaleString().includes(",") ? "," : ".";
// Captions come from the engine and have decimal points, so a point never groups thousands.
const GROUP_SIGN = DECIMAL_SIGN === "," ? "\u202f" : ",";
const MOST_DIGITS = 15;
const MILLISECONDS_A_DAY = 86_400_000;
const SUFFIX_POWERS = { k: 3, m: 6, "%": -2 };
const intlFormats = new Map();

const exponentOf = (value) => (value ? Math.floor(Math.log10(Math.abs(value))) : 0);
const isExtreme = (value) => exponentOf(value) >= MOST_DIGITS || exponentOf(value) < -5;
const localized = (text) =>
  text.replace(/[-.,]/g, (sign) => ({ "-": "−", ".": DECIMAL_SIGN, ",": GROUP_SIGN })[sign]);

function inEnglish(value, options) {
  const key = JSON.stringify(options);
  if (!intlFormats.has(key))
    intlFormats.set(key, new Intl.NumberFormat("en-US", { signDisplay: "negative", ...options }));
  return intlFormats.get(key).format(value);
}

const withPlaces = (value, places, more) =>
  inEnglish(value, { minimumFractionDigits: places, maximumFractionDigits: places, ...more });
const withDigits = (value, digits, more) =>
  inEnglish(value, {
    maximumSignificantDigits: Math.min(digits, 17),
    notation: isExtreme(value) ? "scientific" : "standard",
    ...more,
  });

/** `spell(value, extra)` writes a finite value with so many more digits. Others show as a dash. */
function numberFormat(spell, scale = 1, extra = 0) {
  const format = (value) => (Number.isFinite(value) ? localized(spell(value, extra)) : "–");
  return Object.assign(format, { scale, finer: () => numberFormat(spell, scale, extra + 1) });
}

/** A value that is not 0 never shows as 0. */
const fixed = (least) =>
  numberFormat((value, extra) => {
    const places = least + extra;
    if (value && Math.abs(value) < 0.5 * 10 ** -places) return withDigits(value, 1);
    return Math.abs(value) >= 10 ** MOST_DIGITS
      ? withDigits(value, 4 + extra)
      : withPlaces(value, places);
  });

/** A share that is neither none nor all never shows as either. */
const percentage = (least) =>
  numberFormat((share, extra) => {
    const spell = (value) => withPlaces(value, least + extra, { style: "percent" });
    const step = 10 ** -(least + extra + 2);
    if (share > 0 && share < step / 2) return `<${spell(step)}`;
    return share < 1 - 1e-9 && share >= 1 - step / 2 ? `>${spell(1 - step)}` : spell(share);
  }, 100);

const whole = numberFormat((value) => (value > 0 && value < 0.5 ? "<1" : withPlaces(value, 0)));
const decimal = fixed(3);
const percent = percentage(1);
const wholePercent = percentage(0);

/** For a number of any size: four digits, and all of its whole part. */
const number = numberFormat((value, extra) => {
  const places = Math.max(0, Math.min(MOST_DIGITS, 4 + extra) - 1 - exponentOf(value));
  const isShort = Number(value.toFixed(Math.min(places, 20))) === value;
  return isExtreme(value) || isShort
    ? withDigits(value, isShort && !isExtreme(value) ? 17 : 4 + extra)
    : withPlaces(value, places);
});

/** Dates are days since 1970. */
function dateFormat(length) {
  function format(days) {
    const time = new Date(Math.round(days * 86_400) * 1000);
    if (!Number.isFinite(days) || Number.isNaN(time.getTime())) return "–";
    return time.toISOString().slice(0, length).replace("T", " ");
  }
  return Object.assign(format, { isDate: true, finer: () => dateFormat(19) });
}
const date = dateFormat(10);

/** The format with enough digits that values which differ also look different. */
function apart(format, values) {
  const known = values.filter(Number.isFinite);
  const distinct = [...new Map(known.map((value) => [value.toPrecision(10), value])).values()];
  let finer = format;
  for (const _ of range(10)) {
    if (new Set(distinct.map(finer)).size === distinct.length) break;
    finer = finer.finer();
  }
  return finer;
}

/** One format for values of one quantity, which shows a difference as small as `step`. */
function resolving(values, step, isDate = false) {
  if (isDate) return step > 0 && step < 0.1 ? date.finer() : date;
  const known = values.filter(Number.isFinite);
  if (known.every(Number.isInteger)) return number;
  const size = exponentOf(most(known.map(Math.abs)));
  const digits = Math.max(4, step > 0 ? 1 + size - exponentOf(step) : 0);
  const places = Math.max(0, Math.min(digits, MOST_DIGITS) - 1 - size);
  return places > MOST_DIGITS ? number : fixed(places);
}

/** A format that tells apart a hundredth of the values' range. */
function spanning(values, isDate = false) {
  const known = values.filter(Number.isFinite);
  return resolving(known, (most(known) - least(known)) / 100, isDate);
}

function plusMinus(mean, deviation, isDate = false) {
  const format = resolving([mean, deviation], deviation / 10, isDate);
  return `${format(mean)} ± ${isDate ? inDays(deviation) : format(deviation)}`;
}

/**
 * A threshold, rounded down so that taking every case from it up takes the last one too.
 * It has the digits to stay above `below`, the next lower value, where that is known.
 */
function cutOff(value, below = null) {
  if (!Number.isFinite(value)) return "–";
  const spell = (digits) =>
    withDigits(value, digits, { minimumSignificantDigits: 4, roundingMode: "floor" });
  const enough = range(14).find((extra) => below === null || Number(spell(4 + extra)) > below);
  return localized(spell(4 + (enough ?? 13)));
}

/** Every digit and no grouping, as a form or a spreadsheet takes it. */
const exact = (value) => String(value).replace(".", DECIMAL_SIGN);

/**
 * Read `0.75`, `0,75`, `50 000`, `50k` or `30%`, or give NaN.
 * Where a sign could mean either, as in `1,500`, it means what it does in the reader's language.
 */
function parseNumber(text) {
  const bare = text
    .toLowerCase()
    .replace(/[\s'’]/g, "")
    .replaceAll("−", "-");
  const [, sign, digits, power = 0, suffix] =
    /^([+-]?)([.,]?\d[\d.,]*)(?:e([+-]?\d+))?([km%])?$/.exec(bare) ?? [];
  for (const point of digits ? [DECIMAL_SIGN, ".", ","] : []) {
    const comma = point === "." ? "," : ".";
    if (RegExp(`^(\\d*|[1-9]\\d{0,2}([${comma}]\\d{3})+)([${point}]\\d*)?$`).test(digits)) {
      const plain = digits.replaceAll(comma, "").replace(point, ".");
      return Number(`${sign}${plain}e${Number(power) + (SUFFIX_POWERS[suffix] ?? 0)}`);
    }
  }
  return NaN;
}
