// The content of any model, as the tree of nodes that `.CONTENT` lists.

const FEW_BRANCHES = 3;

function contentViewer({ columns, nodes, nodeTypes, valueTypes, notes: leftOut }) {
  const read = (node, column) => node.values[columns.indexOf(column)];
  const root = linkNodes(
    nodes.map((node) => ({ ...node, id: read(node, "NODE_UNIQUE_NAME") })),
  ).get(0);
  const [list, details] = [
    h(".outline", { role: "tree", "aria-label": "Content nodes" }),
    h(".side"),
  ];
  const typeOf = (node) => nodeTypes[read(node, "NODE_TYPE")] ?? "Node";

  /** Just under the root, captions such as `All` need their attribute to tell them apart. */
  function captionOf(node) {
    const caption = read(node, "NODE_CAPTION") || read(node, "NODE_DESCRIPTION") || typeOf(node);
    const attribute = node.level === 2 && read(node, "ATTRIBUTE_NAME");
    return attribute && attribute !== caption ? `${attribute}: ${caption}` : caption;
  }

  function describe(node) {
    const shown = (column, value) => {
      if (column === "NODE_TYPE") return `${value} (${typeOf(node)})`;
      return typeof value === "number" ? number(value) : value;
    };
    const pairs = columns.map((column, index) => [column, shown(column, node.values[index])]);
    return [
      card(captionOf(node), facts(pairs.filter(([, value]) => value))),
      node.rows.length > 0 && distributionTable(node.rows, valueTypes),
    ];
  }

  // A search also shows the ancestors of what it finds, so its matches stand out.
  let matches = new Set();
  const outlineRow = (item) => (node) =>
    item(
      node,
      ".twig-row",
      { style: { "--level": node.level } },
      h(matches.has(node) ? "b.caption" : "span.caption", captionOf(node)),
      h("small", typeOf(node)),
    );
  const outline = hierarchy(
    root,
    "content",
    (visible, item) => show(list, visible.map(outlineRow(item))),
    (node) => show(details, describe(node)),
  );
  outline.openTo(root.children.length <= FEW_BRANCHES ? 3 : 2);

  const searched = [
    textColumn("Caption", captionOf),
    textColumn("Type", typeOf),
    textColumn("Id", (node) => node.id),
    textColumn("Description", (node) => read(node, "NODE_DESCRIPTION")),
    textColumn("Attribute", (node) => read(node, "ATTRIBUTE_NAME")),
    numberColumn("Support", (node) => read(node, "NODE_SUPPORT")),
    numberColumn("Probability", (node) => read(node, "NODE_PROBABILITY")),
    numberColumn("Score", (node) => read(node, "MSOLAP_NODE_SCORE")),
  ];
  const search = searchBox("Search the content", "content.search", "Text, or support>100");
  const lead = following([search], (query) => {
    const found = query.trim() ? matching(descend(root), searched, query) : null;
    matches = new Set(found);
    outline.narrowTo(found);
    const held = `${counted(nodes.length, "node")}${leftOut.length ? " that this file holds" : ""}`;
    return found
      ? answer(
          strong(found.length ? whole(found.length) : "None"),
          ` of the ${held} ${found.length > 1 ? "match" : "matches"}.`,
        )
      : answer(
          `These are the ${held}, as `,
          h("code", "SELECT * FROM model.CONTENT"),
          " lists them.",
        );
  });
  requestAnimationFrame(() => {
    list.scrollTop = outline.chosen().element.offsetTop - list.clientHeight / 2;
  });
  return [lead, field("Search", search), h(".split.even", list, details)];
}

function distributionTable(rows, valueTypes) {
  const columns = [
    textColumn("Attribute", (row) => row[0]),
    textColumn("Value", (row) => row[1]),
    numberColumn("Support", (row) => row[2]),
    numberColumn("Probability", (row) => row[3], decimal),
    numberColumn("Variance", (row) => row[4]),
    textColumn("Type", (row) => valueTypes[row[5]] ?? row[5]),
  ];
  return table("Distribution", columns, rows, { pageSize: 12 });
}
