// Numbers as text. A value that is not defined shows as a dash.

function formatter(options) {
  const format = new Intl.NumberFormat("en-US", { signDisplay: "negative", ...options });
  return (value) => (Number.isFinite(value) ? format.format(value).replace("-", "−") : "–");
}

const fixed = (digits, options) =>
  formatter({ minimumFractionDigits: digits, maximumFractionDigits: digits, ...options });
const whole = fixed(0);
const decimal = fixed(3);
const percent = fixed(1, { style: "percent" });
const wholePercent = fixed(0, { style: "percent" });
// Rounded down, so that taking every case from this probability up takes the last one too.
const threshold = fixed(4, { roundingMode: "floor" });
const significant = formatter({ maximumSignificantDigits: 4 });
const brief = formatter({ maximumSignificantDigits: 2 });
const scientific = formatter({ maximumSignificantDigits: 4, notation: "scientific" });

function number(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-5)) return scientific(value);
  return size >= 1000 ? whole(value) : significant(value);
}

const counted = (count, noun) => `${whole(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;

/** `Age < 40`, `Region = Europe` */
const condition = (name, value) =>
  /^(<|>=) /.test(value) ? `${name} ${value}` : `${name} = ${value}`;
