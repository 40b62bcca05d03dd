// The drawing of a decision, regression or time series tree.

const TREE_BOX = { narrowest: 168, widest: 270, height: 44, gap: 44, down: 51, margin: 22 };
// On a narrower screen a finger needs the boxes at their full size.
const PHONE_WIDTH = 480;
const MOST_LEAVES_AT_FIRST = 14;

/** The trees whose roots the file holds, each with its linked `nodes`, the root first. */
function linkTrees({ trees, nodes, meanDates, isWhole }) {
  const linked = linkNodes(nodes);
  return trees
    .filter((tree) => linked.has(tree.root))
    .map((tree) => ({
      ...tree,
      meanDates,
      isWhole,
      isDate: Object.hasOwn(meanDates, tree.name),
      nodes: descend(linked.get(tree.root)),
    }));
}

/** Of two states the second, which is usually the yes, and of more the first. Missing is skipped. */
function usualState(states) {
  const known = states.filter((state) => state !== "Missing");
  return Math.max(0, states.indexOf(known[known.length === 2 ? 1 : 0]));
}

const treeViewer = (view) => chooseNamed("Target", linkTrees(view), drawTree);

function drawTree(tree) {
  const [[root], details] = [tree.nodes, h(".side")];
  if (root.isLeaf && !root.counts) return loneFormula(tree, root);
  const isPhone = innerWidth < PHONE_WIDTH;
  const view = stage(`Tree of ${tree.name}`, { role: "tree", leastFit: isPhone ? 1 : 0.7 });
  const shadings = treeShadings(tree);
  const shade = selectField("Shade by", names(shadings), {
    initial: Math.min(1 + usualState(tree.states), shadings.length - 1),
  });

  function drawNodes(visible, item) {
    const size = placeTree(tree, visible);
    const box = (node) => {
      const style = {
        ...placed(node.x, node.y, node.width, TREE_BOX.height),
        background: shadings[shade.current].paint(node),
      };
      return item(node, ".node.branch", { title: node.caption, style }, treeBox(tree, node));
    };
    view.draw(...size, visible.slice(1).map(branchLine), visible.map(box));
  }

  const outline = hierarchy(root, "tree", drawNodes, (node) =>
    show(details, nodeDetails(tree, node)),
  );
  const depth = most(tree.nodes.map((node) => node.level));
  const leavesAt = (count) =>
    tree.nodes.filter((node) => node.level === count || (node.level < count && node.isLeaf)).length;
  const initial = range(Math.min(depth, 3)).filter(
    (level) => level < 2 || leavesAt(level + 1) <= MOST_LEAVES_AT_FIRST,
  ).length;
  const levels = slider("Levels", {
    min: 1,
    max: depth,
    initial,
    describe: (count) => `${count} of ${depth}`,
  });
  watch([levels], (count) => {
    outline.openTo(count);
    // A phone has room for one level, and the first split says more than the root.
    const branch = isPhone && outline.chosen() === root && root.shown[root.shown.length >> 1];
    view.fit(() => (branch || outline.chosen()).element);
  });
  const scale = following([shade], (chosen) => {
    outline.redraw();
    return shadings[chosen].scale();
  });
  const help =
    "Each node has its number of cases. Drag to move, Ctrl and the wheel to zoom, and the arrow keys to walk the tree.";
  return [treeAnswer(tree), shade, scale, levels, split(view, details), hint(help)];
}

function treeAnswer({ name, isWhole, nodes: [root, ...rest] }) {
  if (root.isLeaf)
    return answer(
      "The tree has ",
      strong("no split"),
      `: no input tells enough about ${name}, so every case gets the same prediction.`,
    );
  const captions = root.children.map((node) => node.caption);
  const leaves = `${isWhole ? "" : "over "}${counted(rest.filter((node) => node.isLeaf).length, "leaf", "leaves")}`;
  return answer(
    `The tree of ${name} has ${leaves}. It first splits the cases `,
    captions.length > 2
      ? [`${captions.length} ways, such as `, strong(captions[0])]
      : ["into ", listed(captions.map(strong))],
    ".",
  );
}

/** Ways to shade a node. A state shades in its own colour. */
function treeShadings(tree) {
  function shading(name, value, format, color) {
    const [low, high] = [least, most].map((end) =>
      end(tree.nodes.map(value).filter(Number.isFinite)),
    );
    return {
      name,
      paint: (node) => tint((value(node) - low) / (high - low), color),
      scale: () => shadeScale(format(low), format(high), color),
    };
  }
  const ofState = (state, index) =>
    shading(
      condition(tree.name, state),
      (node) => node.counts[index] / node.support,
      percent,
      stateColor(state, index),
    );
  const means = tree.nodes.map((node) => node.mean);
  return [
    shading("Cases", (node) => node.support, whole, INK),
    ...tree.states.map(ofState),
    ...(Number.isFinite(means[0])
      ? [shading(`Mean ${tree.name}`, (node) => node.mean, spanning(means, tree.isDate))]
      : []),
  ];
}

/**
 * A level is as wide as its captions, and leaves go one below another. A parent is halfway along
 * its children, but in a tall tree level with the first, so that no part of the drawing is empty.
 */
function placeTree(tree, visible) {
  const { narrowest, widest, height, gap, down, margin } = TREE_BOX;
  const widths = [];
  for (const node of visible) {
    node.needed ??= Math.min(widest, 36 + textWidthOf(tree, node));
    widths[node.level] = Math.max(widths[node.level] ?? narrowest, node.needed);
  }
  for (const node of visible) {
    node.width = widths[node.level];
    node.x = node.above ? node.above.x + node.above.width + gap : margin;
  }
  const ends = visible.filter((node) => !node.shown.length);
  for (const [row, node] of ends.entries()) node.y = margin + row * down;
  for (const node of visible.toReversed().filter(({ shown }) => shown.length)) {
    const last = node.shown.at(ends.length > MOST_LEAVES_AT_FIRST ? 0 : -1);
    node.y = (node.shown[0].y + last.y) / 2;
  }
  return [
    most(visible.map((node) => node.x + node.width)) + margin,
    most(visible.map((node) => node.y)) + height + margin,
  ];
}

function textWidthOf(tree, node) {
  const figures =
    "mean" in node
      ? `${whole(node.support)}  ${plusMinus(node.mean, node.deviation, tree.isDate)}`
      : "";
  return Math.max(textWidth(node.caption, "600 12.5px"), textWidth(figures, "11.5px"));
}

function branchLine({ x, y, above, support }) {
  const [start, from, to] = [
    above.x + above.width,
    above.y + TREE_BOX.height / 2,
    y + TREE_BOX.height / 2,
  ];
  const middle = (start + x) / 2;
  const bend = Math.max(-14, Math.min(14, (to - from) / 2));
  const d = `M${start} ${from}Q${middle} ${from} ${middle} ${from + bend}V${to - bend}Q${middle} ${to} ${x} ${to}`;
  return svg("path.twig", { d, "stroke-width": 1 + (3 * support) / (above.support || 1) });
}

function treeBox(tree, node) {
  return [
    h("b", node.caption),
    h("span.figures", h("small", { title: "Cases" }, whole(node.support)), nodeFigures(tree, node)),
  ];
}

function nodeFigures(tree, node) {
  if (node.counts) {
    const rows = histogramRows(tree, node);
    return stack(
      rows.map((row) => row.share),
      names(rows),
      rows.map((row) => row.color),
    );
  }
  if ("mean" in node) return h("small", plusMinus(node.mean, node.deviation, tree.isDate));
  return "intercept" in node && h("small", counted(node.terms.length, "term"));
}
