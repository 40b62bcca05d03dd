// Boxes joined by weighted links, with a slider that hides the weak ones.

// At first. More would hide the shape of the graph.
const LINKS_PER_NODE = 1.4;
// These leave room for a table beside them.
const FEW_NODES = 14;

/**
 * A node has a `name`, and maybe a `detail`, a `shade` and the label of a `loop` to itself.
 * A link is [from, to, strength]. `lengths`, as [from, to, length], may shape the layout in place
 * of the strong links. Gives the `slider`, the `stage`, a `table` of the links shown, and `redraw()`.
 */
function graph(title, nodes, links, options) {
  const { measure, format = number, isDirected = true, onSelect, spacing = [215, 150] } = options;
  const ordered = links.toSorted((one, other) => other[2] - one[2]);
  const shownAtFirst = Math.ceil(LINKS_PER_NODE * nodes.length);
  const touches =
    (node) =>
    ([from, to]) =>
      from === node || to === node;
  const strongestOfEach = nodes.map((_, node) => ordered.find(touches(node))).filter(Boolean);
  const lengths =
    options.lengths ??
    [...ordered.slice(0, shownAtFirst), ...strongestOfEach].map(([from, to]) => [from, to, 1]);
  const boxes = nodes.map(({ name, detail = "", loop }) => ({
    width: Math.min(240, 24 + Math.max(textWidth(name, "600 13px"), textWidth(detail, "11.5px"))),
    height: detail ? 48 : 34,
    loop,
  }));
  const size = layOut(boxes, lengths, spacing);
  const isMutual = ([from, to]) =>
    isDirected && links.some((other) => other[0] === to && other[1] === from);
  const bends = new Map();
  const bendOf = (link) =>
    bends.get(link) ?? bends.set(link, clearBend(boxes, link, isMutual(link))).get(link);
  const [view, list, saved] = [
    stage(title, { leastFit: 0.55 }),
    group(),
    setting(`${slug(title)}.box`),
  ];
  const columns = [
    ...(isDirected ? ["From", "To"] : ["Cluster", "Other cluster"]).map((name, side) =>
      textColumn(name, (link) => nodes[link[side]].name),
    ),
    numberColumn(measure, (link) => link[2], format),
  ];
  let selected = saved.positionIn(names(nodes), null);

  const buttons = boxes.map(({ x, y, width, height }, node) =>
    h(
      "button.node",
      {
        type: "button",
        title: nodes[node].name,
        style: placed(x - width / 2, y - height / 2, width, height),
        onclick: () => pick(node),
      },
      strong(nodes[node].name),
      nodes[node].detail && h("small", nodes[node].detail),
    ),
  );

  function pick(node) {
    selected = node === selected ? null : node;
    saved.set(nodes[selected]?.name ?? null);
    redraw();
    buttons[node].focus({ preventScroll: true });
  }

  function redraw() {
    const shown = ordered.slice(0, links.length - floor.current);
    const active = selected === null ? shown : shown.filter(touches(selected));
    buttons.forEach((element, node) => {
      element.setAttribute("aria-pressed", node === selected);
      element.classList.toggle(
        "faded",
        isDirected && links.length > 0 && node !== selected && !active.some(touches(node)),
      );
      element.style.background = tint(nodes[node].shade);
    });
    const arrow = (link) =>
      linkLine(boxes[link[0]], boxes[link[1]], link[2] / (ordered[0][2] || 1), {
        isDirected,
        bend: bendOf(link),
        thickest: nodes.length > 2 * FEW_NODES ? 2 : 4,
        isFaded: !active.includes(link),
      });
    view.draw(
      ...size,
      [shown.toReversed().map(arrow), boxes.filter((box) => box.loop).map(loopLine)],
      buttons,
    );
    show(list, table("Links", columns, active, { sortBy: measure, pageSize: 10 }));
    onSelect?.(selected);
  }

  const floor = slider(`Least ${measure.toLowerCase()}`, {
    id: `${slug(title)}.hidden`,
    max: Math.max(0, links.length - 1),
    initial: Math.max(0, links.length - shownAtFirst),
    describe: (hidden) =>
      links.length
        ? `${format(ordered.at(-1 - hidden)[2])} (${links.length - hidden} of ${counted(links.length, "link")})`
        : "no links",
  });
  watch([floor], redraw);
  view.fit(() => buttons[selected ?? ordered[0]?.[1] ?? 0]);
  return { slider: floor, stage: view, table: list, redraw };
}

function linkedBoxes(nodes, links, explanation, options) {
  const drawn = graph("Dependency network", nodes, links, options);
  const help = hint(explanation, " Choose a box to see only its links.");
  return [
    drawn.slider,
    nodes.length > FEW_NODES
      ? [drawn.stage, help, drawn.table]
      : [split(drawn.stage, drawn.table), help],
  ];
}

function dependencyNetwork({ nodes, links }) {
  if (!links.length)
    return empty("There are no links, since no input helps this model to predict a target.");
  const targets = new Set(links.map(([, to]) => to));
  const boxes = nodes.map((name, node) => ({ name, shade: targets.has(node) ? 0.8 : 0 }));
  const [[, target]] = links;
  const inputs = links.filter(([, to]) => to === target).slice(0, 3);
  return [
    answer(
      `${nodes[target]} depends most on `,
      listed(inputs.map(([from]) => strong(nodes[from]))),
      ".",
    ),
    linkedBoxes(
      boxes,
      links,
      "Arrows lead from inputs to the shaded targets that they help to predict.",
      { measure: "Strength" },
    ),
  ];
}
