// The table that every view uses. It sorts, filters, turns pages and copies.

const ALPHABET = new Intl.Collator("en", { numeric: true });
const FEW_ROWS = 10;

/**
 * A column has a `name` and `value(row)`, by which it is sorted, filtered and copied.
 * `format(value)` marks it as numeric. `cell(row)` and `heading` draw it in some other way.
 * If a cell shows several things, `parts` are the columns to copy and filter in its place.
 */
const textColumn = (name, value, more) => ({ name, value, ...more });
const numberColumn = (name, value, format = number, more = {}) => ({
  name,
  value,
  format,
  ...more,
});
/** For figures that the reader compares with each other. */
const comparedColumn = (name, value, format, rows, more) =>
  numberColumn(name, value, apart(format, rows.map(value)), more);
const shareColumn = (name, value, format = percent, largest = 1) =>
  numberColumn(name, value, format, {
    isWide: true,
    cell: (row) => bar(value(row) / largest, format(value(row))),
  });

/** `Age` over `< 40`, in one cell, which leaves room on a phone for the figures. */
function valueColumn(attributeOf, stateOf) {
  return textColumn("Attribute and value", (row) => condition(attributeOf(row), stateOf(row)), {
    cell: (row) => [h("span.soft", attributeOf(row)), " ", strong(stateOf(row))],
    parts: [textColumn("Attribute", attributeOf), textColumn("Value", stateOf)],
  });
}

/**
 * With `sortBy`, a column's name, it starts with that column's largest.
 * `id` names its settings. `context` are columns that only a copy has, and `foot` goes below it.
 */
function table(title, columns, allRows, options = {}) {
  const { id = slug(title), sortBy = null, pageSize = 25, context = [], foot } = options;
  const [savedOrder, savedPage] = [setting(`${id}.sort`), setting(`${id}.page`)];
  const search = searchBox(`Filter: ${title}`, `${id}.filter`);
  const parts = columns.flatMap((column) => column.parts ?? [column]);
  const [body, status] = [h("tbody"), h("span.status", { role: "status" })];
  const previous = button("‹", () => turn(-1), { "aria-label": "Previous" });
  const next = button("›", () => turn(1), { "aria-label": "Next" });
  const headings = columns.map((column) => columnHeading(column, () => sort(column)));
  let [rows, page] = [allRows, 0];
  // A page number is kept with the count of rows, so that it lapses when they change.
  const pageKey = (position) => `${position + 1}-of-${rows.length}`;

  function order() {
    const [, sign, name] = /^(-?)(.*)$/s.exec(savedOrder.get() ?? "");
    const named = (sought) => columns.find((column) => column.name === sought);
    return named(name) ? [named(name), !sign] : [named(sortBy), false];
  }

  function sort(column) {
    const [current, isRising] = order();
    const willRise = column === current ? !isRising : !column.format;
    savedOrder.set(`${willRise ? "" : "-"}${column.name}`);
    savedPage.set(null);
    arrange();
  }

  function arrange() {
    const [column, isRising] = order();
    rows = matching(allRows, parts, search.current);
    if (column) rows = sorted(rows, column, isRising);
    const direction = isRising ? "ascending" : "descending";
    headings.forEach((heading, index) => {
      heading.setAttribute("aria-sort", columns[index] === column ? direction : "none");
    });
    page = savedPage.positionIn(range(Math.ceil(rows.length / pageSize)).map(pageKey), 0);
    drawPage();
  }

  function turn(step) {
    page += step;
    savedPage.set(page ? pageKey(page) : null);
    drawPage();
  }

  function drawPage() {
    const [first, end] = [page * pageSize, Math.min(rows.length, (page + 1) * pageSize)];
    const drawn = (row) =>
      h(
        "tr",
        columns.map((column) => cell(column, row)),
      );
    const none = h("tr", h("td.none", { colspan: columns.length }, "No row matches the filters."));
    show(body, rows.length ? rows.slice(first, end).map(drawn) : none);
    previous.hidden = next.hidden = rows.length <= pageSize;
    [previous.disabled, next.disabled] = [page === 0, end === rows.length];
    const filtered =
      rows.length < allRows.length ? `${whole(rows.length)} of ${whole(allRows.length)}` : "";
    status.textContent = next.hidden
      ? filtered
      : `${whole(first + 1)}–${whole(end)} of ${whole(rows.length)}`;
  }

  function copy() {
    const copied = [...parts, ...context];
    const cellOf = (column, row) =>
      column.format?.isDate ? textOf(column, row) : column.value(row);
    const lines = rows.map((row) => copied.map((column) => cellOf(column, row)));
    status.textContent = copyRows([names(copied), ...lines])
      ? `Copied ${counted(rows.length, "row")}`
      : "The browser refused to copy";
  }

  watch([search], arrange);
  const filter = ifNeeded(search, allRows);
  return h(
    "section.card.table",
    h("header", h("h2", title), status, previous, next, filter, button("Copy", copy)),
    h(".scroller", h("table", { "aria-label": title }, h("thead", h("tr", headings)), body)),
    foot && hint(foot),
  );
}

/** A few things need no search box, unless it already hides some of them. */
const ifNeeded = (search, things) => (things.length > FEW_ROWS || search.current !== "") && search;

const cellClass = (column) => (column.isWide ? ".wide" : column.format ? ".number" : "");

function columnHeading(column, onclick) {
  const attributes = { type: "button", title: column.help, "aria-label": column.name, onclick };
  return h(
    `th${cellClass(column)}`,
    { scope: "col" },
    h("button", attributes, column.heading ?? column.name),
  );
}

const cell = (column, row) =>
  h(`td${cellClass(column)}`, column.cell?.(row) ?? textOf(column, row));

/** Numbers that are not defined come last either way. */
function sorted(rows, column, isRising) {
  const compare = column.format ? (one, other) => one - other : ALPHABET.compare;
  const pairs = rows.map((row) => [column.value(row), row]);
  const isUndefined = (value) => Boolean(column.format) && !Number.isFinite(value);
  pairs.sort(
    ([one], [other]) =>
      isUndefined(one) - isUndefined(other) ||
      (isRising ? compare(one, other) : compare(other, one)) ||
      0,
  );
  return pairs.map(([, row]) => row);
}
