// What is typed into a filter: words, "exact values", numbers, and comparisons like `cases>100`.

const FILTER_TERMS =
  /(?:("[^"]+"|[^\s<>=!"]+)\s*)?(<=|>=|!=|<|>|=)\s*("[^"]*"|[^\s"]+)|"([^"]*)"|[^\s"]+/g;
const COMPARISONS = {
  "<": (order) => order < 0,
  "<=": (order) => order <= 0,
  ">": (order) => order > 0,
  ">=": (order) => order >= 0,
  "=": (order) => order === 0,
  "!=": (order) => order !== 0,
};

const squeezed = (text) => text.toLowerCase().replace(/[\s"]/g, "");
const isNumeric = (column) => Boolean(column.format) && !column.format.isDate;
const textOf = (column, row) =>
  String(column.format?.(column.value(row)) ?? column.value(row) ?? "");

/** The rows that match every term. A column's `items(row)` lists the values within one cell. */
function matching(rows, columns, query) {
  let kept = rows;
  for (const term of query.replace(/[“”„]/g, '"').matchAll(FILTER_TERMS))
    kept = kept.filter(termTest(term, rows, columns));
  return kept;
}

function termTest([term, name, operator, operand, phrase], rows, columns) {
  const [numeric, texts] = [columns.filter(isNumeric), columns.filter((own) => !isNumeric(own))];
  const anyOf = (tests) => (row) => tests.some((test) => test(row));
  if (!operator) {
    const inNumbers = numeric.map((column) => comparing(column, "=", phrase ?? term));
    const inTexts = texts.map((column) =>
      phrase === undefined ? holding(column, term) : comparing(column, "=", phrase),
    );
    return anyOf([...inTexts, ...inNumbers]);
  }
  // States and rules have such signs too, as in `<=50K` and `Age < 40`.
  const asText = anyOf(texts.map((column) => holding(column, term)));
  const value = operand.replaceAll('"', "");
  if (!name)
    return rows.some(asText)
      ? asText
      : anyOf(numeric.map((own) => comparing(own, operator, value)));
  const named = columns.filter((column) => squeezed(column.name).startsWith(squeezed(name)));
  const column = named.find((own) => squeezed(own.name) === squeezed(name)) ?? named[0];
  return !column || rows.some(asText) ? asText : comparing(column, operator, value);
}

/** Quotes, and spaces around a sign, make no difference. */
function holding(column, text) {
  const plain = (own) =>
    own
      .toLowerCase()
      .replace(/["']/g, "")
      .replace(/\s*([<>=]+)\s*/g, "$1");
  const sought = plain(text);
  return (row) => plain(textOf(column, row)).includes(sought);
}

/** Numbers are read in the units shown, and are equal if they agree to the digits typed. */
function comparing(column, operator, text) {
  const [holds, isEquality] = [COMPARISONS[operator], operator === "=" || operator === "!="];
  if (!isNumeric(column)) {
    const orders = (row) =>
      (column.items?.(row) ?? [textOf(column, row)]).map((item) =>
        compareTexts(item, text, isEquality),
      );
    return (row) => orders(row)[operator === "!=" ? "every" : "some"](holds);
  }
  const unit = text.endsWith("%") ? 100 : (column.format.scale ?? 1);
  const typed = parseNumber(text.replace(/%$/, ""));
  const places = Math.max(
    String(typed).split(".")[1]?.length ?? 0,
    /[.,](\d{1,2}|\d{4,})%?$/.exec(text)?.[1].length ?? 0,
  );
  const slack = isEquality ? 0.5 * 10 ** -places : 1e-12 * Math.abs(typed);
  return (row) => {
    const gap = (column.value(row) ?? NaN) * unit - typed;
    return !Number.isNaN(gap) && holds(Math.abs(gap) <= slack ? 0 : gap);
  };
}

/** `007` sorts beside `7`, but does not equal it. */
function compareTexts(one, other, isEquality) {
  if (one.toLowerCase() === other.toLowerCase()) return 0;
  return isEquality ? 1 : ALPHABET.compare(one, other);
}
