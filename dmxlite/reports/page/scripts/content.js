// The content of any model, as the tree of nodes that `.CONTENT` lists.

const FEW_BRANCHES = 3;

function contentViewer({ columns, nodes, nodeTypes, valueTypes }) {
  const root = linkNodes(nodes).get(0);
  const [list, details] = [
    h(".outline", { role: "tree", "aria-label": "Content nodes" }),
    h(".side"),
  ];
  const read = (node, column) => node.values[columns.indexOf(column)];
  const typeOf = (node) => nodeTypes[read(node, "NODE_TYPE")] ?? "Node";

  /** Just under the root, captions such as `All` need their attribute to tell them apart. */
  function captionOf(node) {
    const caption = read(node, "NODE_CAPTION") || read(node, "NODE_DESCRIPTION") || typeOf(node);
    const attribute = node.level === 2 && read(node, "ATTRIBUTE_NAME");
    return attribute && attribute !== caption ? `${attribute}: ${caption}` : caption;
  }

  function describe(node) {
    const shown = (column, value) =>
      column === "NODE_TYPE"
        ? `${value} (${typeOf(node)})`
        : typeof value === "number"
          ? number(value)
          : value;
    const pairs = columns
      .map((column, at) => [column, shown(column, node.values[at])])
      .filter(([, value]) => value);
    return [
      card(captionOf(node), facts(pairs)),
      node.rows.length > 0 &&
        table(
          "Distribution",
          [
            textColumn("Attribute", (row) => row[0]),
            textColumn("Value", (row) => row[1]),
            numberColumn("Support", (row) => row[2]),
            numberColumn("Probability", (row) => row[3], decimal),
            numberColumn("Variance", (row) => row[4]),
            textColumn("Type", (row) => valueTypes[row[5]] ?? row[5]),
          ],
          node.rows,
          { pageSize: 12 },
        ),
    ];
  }

  root.isOpen = true;
  for (const node of root.children) node.isOpen = root.children.length <= FEW_BRANCHES;
  hierarchy(
    root,
    (visible, item) =>
      show(
        list,
        visible.map((node) =>
          item(
            node,
            ".twig-row",
            { style: { "--level": node.level } },
            h("span.caption", captionOf(node)),
            h("small", typeOf(node)),
          ),
        ),
      ),
    (node) => show(details, describe(node)),
  )();
  return h(".split.even", list, details);
}
