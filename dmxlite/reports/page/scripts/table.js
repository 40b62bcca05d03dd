// A table that sorts, filters, turns pages and copies.

const ALPHABET = new Intl.Collator("en", { numeric: true });

/**
 * A column has a `name` and `value(row)`, by which it is sorted, filtered and copied.
 * `format(value)` marks it as numeric. `cell(row)` and `heading` draw it in some other way.
 */
const textColumn = (name, value, more) => ({ name, value, ...more });
const numberColumn = (name, value, format = number, more = {}) => ({
  name,
  value,
  format,
  ...more,
});

/** The element has `setRows(rows)`. With `sortBy`, it starts with that column's largest. */
function table(
  title,
  columns,
  allRows,
  { sortBy = null, ascending = false, pageSize = 25, isBrief = false } = {},
) {
  let [rows, page] = [allRows, 0];
  const [body, status] = [h("tbody"), h("span.status", { role: "status" })];
  const search = h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": `Filter: ${title}`,
    oninput: arrange,
  });
  const [previous, next] = [
    button("Previous", () => turn(page - 1)),
    button("Next", () => turn(page + 1)),
  ];
  const headings = columns.map((column, at) =>
    h(
      `th${cellClass(column)}`,
      { scope: "col" },
      h(
        "button",
        { type: "button", title: column.help, "aria-label": column.name, onclick: () => sort(at) },
        column.heading ?? column.name,
      ),
    ),
  );

  function sort(at) {
    ascending = at === sortBy ? !ascending : !columns[at].format;
    sortBy = at;
    arrange();
  }

  function arrange() {
    rows = matching(allRows, columns, search.value);
    if (sortBy !== null) rows = sorted(rows, columns[sortBy], ascending);
    headings.forEach((heading, at) =>
      heading.setAttribute(
        "aria-sort",
        at !== sortBy ? "none" : ascending ? "ascending" : "descending",
      ),
    );
    turn(0);
  }

  function turn(to) {
    page = to;
    const [first, end] = [page * pageSize, Math.min(rows.length, (page + 1) * pageSize)];
    show(
      body,
      rows.slice(first, end).map((row) =>
        h(
          "tr",
          columns.map((column) => cell(column, row)),
        ),
      ),
    );
    if (!rows.length) show(body, h("tr", h("td.none", { colspan: columns.length }, "No rows")));
    previous.hidden = next.hidden = rows.length <= pageSize;
    [previous.disabled, next.disabled] = [page === 0, end === rows.length];
    status.textContent = next.hidden
      ? ""
      : `${whole(first + 1)}–${whole(end)} of ${whole(rows.length)}`;
  }

  async function copy() {
    const lines = [
      names(columns),
      ...rows.map((row) => columns.map((column) => column.value(row))),
    ];
    status.textContent = (await copyRows(lines))
      ? `Copied ${counted(rows.length, "row")}`
      : "The browser refused to copy";
  }

  arrange();
  const element = h(
    "section.card.table",
    h("header", h("h2", title), status, previous, next, !isBrief && search, button("Copy", copy)),
    h(".scroller", h("table", { "aria-label": title }, h("thead", h("tr", headings)), body)),
  );
  element.setRows = (newRows) => {
    allRows = newRows;
    arrange();
  };
  return element;
}

const cellClass = (column) => (column.isWide ? ".wide" : column.format ? ".number" : "");

function cell(column, row) {
  return h(
    `td${cellClass(column)}`,
    column.cell ? column.cell(row) : (column.format ?? String)(column.value(row)),
  );
}

/** The rows whose text holds every word. */
function matching(rows, columns, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return rows;
  const texts = columns.filter((column) => !column.format);
  return rows.filter((row) => {
    const text = texts
      .map((column) => column.value(row))
      .join(" ")
      .toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** Numbers that are not defined come last either way. */
function sorted(rows, column, ascending) {
  const compare = column.format ? (one, other) => one - other : ALPHABET.compare;
  const pairs = rows.map((row) => [column.value(row), row]);
  const isUndefined = (value) => Boolean(column.format) && !Number.isFinite(value);
  pairs.sort(
    ([one], [other]) =>
      isUndefined(one) - isUndefined(other) ||
      (ascending ? compare(one, other) : compare(other, one)) ||
      0,
  );
  return pairs.map(([, row]) => row);
}
