// Decision, regression and time series trees.

const TREE_BOX = { narrowest: 168, widest: 270, height: 44, gap: 44, down: 51, margin: 22 };
const MOST_LEAVES_AT_FIRST = 16;

function treeViewer({ trees, nodes }) {
  const linked = linkNodes(nodes);
  const held = trees.filter((tree) => linked.has(tree.root));
  return chooseNamed("Target", held, (tree) => drawTree(tree, linked.get(tree.root)));
}

function drawTree(tree, root) {
  const [all, details] = [descend(root), h(".side")];
  if (all.length === 1 && !root.counts) {
    const [summary, formula] = nodeDetails(tree, root);
    return split(h(".side", formula), summary);
  }
  const view = stage(`Tree of ${tree.name}`, { role: "tree", leastFit: 0.7 });
  const shadings = treeShadings(tree, root, all);
  let shading = shadings[0];
  const redraw = hierarchy(
    root,
    (visible, item) => {
      view.draw(
        ...placeTree(visible),
        visible.slice(1).map(branchLine),
        visible.map((node) =>
          item(
            node,
            ".node.branch",
            {
              title: node.caption,
              style: {
                ...placed(node.x, node.y, node.width, TREE_BOX.height),
                background: tint(shading.of(node)),
              },
            },
            treeBox(tree, node),
          ),
        ),
      );
    },
    (node) => show(details, nodeDetails(tree, node)),
  );

  const depth = most(all.map((node) => node.level));
  const leavesAt = (levels) =>
    all.filter((node) => node.level === levels || (node.level < levels && !node.children.length))
      .length;
  const fitting = range(Math.min(depth, 3)).filter(
    (level) => level < 2 || leavesAt(level + 1) <= MOST_LEAVES_AT_FIRST,
  ).length;
  const levels = slider(
    "Levels",
    { min: 1, max: depth, value: fitting, describe: (count) => `${count} of ${depth}` },
    (count) => {
      for (const node of all) node.isOpen = node.level < count;
      redraw();
      view.fit();
    },
  );
  const shade = field(
    "Shade by",
    select(names(shadings), 0, (at) => {
      shading = shadings[at];
      redraw();
    }),
  );
  const help = `${counted(all.length, "node")}, each with its number of cases. Drag to move, Ctrl and the wheel to zoom, and the arrow keys to walk the tree.`;
  return [shade, levels, split(view, details), hint(help)];
}

/** Ways to shade a node, each from 0 to 1. */
function treeShadings(tree, root, all) {
  function scaled(name, value) {
    const [low, high] = [least(all.map(value)), most(all.map(value))];
    return { name, of: (node) => (value(node) - low) / (high - low) };
  }
  return [
    { name: "Cases", of: (node) => 0.8 * Math.sqrt(node.support / root.support) },
    ...tree.states.map((state, at) =>
      scaled(condition(tree.name, state), (node) => node.counts[at] / node.support),
    ),
    ...(Number.isFinite(root.mean) ? [scaled(`Mean ${tree.name}`, (node) => node.mean)] : []),
  ];
}

/** A level is as wide as its captions. Leaves go one below another, and a parent halfway along its children. */
function placeTree(visible) {
  const { narrowest, widest, height, gap, down, margin } = TREE_BOX;
  const widths = [];
  for (const node of visible) {
    node.needed ??= Math.min(widest, 28 + textWidth(node.caption, "600 12.5px"));
    widths[node.level] = Math.max(widths[node.level] ?? narrowest, node.needed);
  }
  for (const node of visible) {
    node.width = widths[node.level];
    node.x = node.above ? node.above.x + node.above.width + gap : margin;
  }
  const isLeaf = (node) => !node.isOpen || !node.children.length;
  visible.filter(isLeaf).forEach((node, row) => (node.y = margin + row * down));
  for (const node of visible.toReversed()) {
    if (!isLeaf(node)) node.y = (node.children[0].y + node.children.at(-1).y) / 2;
  }
  return [
    most(visible.map((node) => node.x + node.width)) + margin,
    most(visible.map((node) => node.y)) + height + margin,
  ];
}

function branchLine({ x, y, above, support }) {
  const [start, middle] = [above.x + above.width, TREE_BOX.height / 2];
  const d = `M${start} ${above.y + middle}C${(start + x) / 2} ${above.y + middle} ${(start + x) / 2} ${y + middle} ${x} ${y + middle}`;
  return svg("path.twig", { d, "stroke-width": 1 + (4 * support) / above.support });
}

const meanText = ({ mean }) => (Number.isFinite(mean) ? number(mean) : mean);

function treeBox(tree, node) {
  const figures = node.counts
    ? stack(
        node.counts.map((count) => count / node.support),
        tree.states,
        tree.states.map(stateColor),
      )
    : h(
        "small",
        "mean" in node
          ? `${meanText(node)} ± ${number(node.deviation)}`
          : "intercept" in node
            ? counted(node.terms.length, "term")
            : "",
      );
  return [
    h("b", node.caption),
    h("span.figures", h("small", { title: "Cases" }, whole(node.support)), figures),
  ];
}

function nodeDetails(tree, node) {
  const path = [];
  for (let step = node; step.above; step = step.above) path.unshift(step.caption);
  const summary = [
    ["Cases", whole(node.support)],
    ["Node", node.id],
  ];
  if ("mean" in node) {
    summary.push(["Mean", meanText(node)], ["Deviation", number(node.deviation)]);
  }
  if ("error" in node) summary.push(["Residual deviation", number(node.error)]);
  return [
    card(
      path.length ? "Cases where" : "All cases",
      path.length > 0 &&
        h(
          "ul.path",
          path.map((step) => h("li", step)),
        ),
      facts(summary),
    ),
    node.counts ? histogramTable(tree, node) : "intercept" in node && formulaTable(tree.name, node),
  ];
}

function histogramTable({ name, states }, { counts, support }) {
  return table(
    name,
    [
      textColumn("State", (at) => states[at], {
        cell: (at) => keyed(stateColor(states[at], at), states[at]),
      }),
      numberColumn("Cases", (at) => counts[at], whole),
      numberColumn("Share", (at) => counts[at] / support, percent),
    ],
    range(states.length),
    { isBrief: true },
  );
}

function formulaTable(name, { intercept, terms }) {
  const steps = terms.map(
    ([term, weight]) => ` ${weight < 0 ? "−" : "+"} ${number(Math.abs(weight))} × ${term}`,
  );
  const columns = [
    textColumn("Term", (row) => row[0]),
    numberColumn("Coefficient", (row) => row[1]),
  ];
  return [
    card("Formula", h("p.formula", `${name} = ${number(intercept)}`, steps)),
    terms.length > 0 &&
      table("Terms", columns, [["(Intercept)", intercept], ...terms], { isBrief: true }),
  ];
}
