// Boxes joined by weighted links, with a slider that hides the weak ones.

// At first. More would hide the shape of the graph.
const LINKS_PER_NODE = 1.4;
// These leave room for a table beside them.
const FEW_NODES = 14;

/**
 * A node has a `name`, and maybe a `detail` and a `shade`. A link is [from, to, strength].
 * `lengths`, as [from, to, length], may shape the layout in place of the strong links.
 * Gives the `slider`, the `stage`, a `table` of the links shown, and `redraw()`.
 */
function graph(title, nodes, links, options) {
  const { measure, format = number, isDirected = true, onSelect, spacing = [215, 150] } = options;
  const ordered = links.toSorted((one, other) => other[2] - one[2]);
  const shownAtFirst = Math.ceil(LINKS_PER_NODE * nodes.length);
  const strongestOfEach = nodes
    .map((_, at) => ordered.find(([from, to]) => from === at || to === at))
    .filter(Boolean);
  const lengths =
    options.lengths ??
    [...ordered.slice(0, shownAtFirst), ...strongestOfEach].map(([from, to]) => [from, to, 1]);
  const boxes = nodes.map(({ name, detail = "" }) => ({
    width: Math.min(240, 24 + Math.max(textWidth(name, "600 13px"), textWidth(detail, "11.5px"))),
    height: detail ? 48 : 34,
  }));
  const size = layOut(boxes, lengths, spacing);
  const view = stage(title, { leastFit: 0.45 });
  const ends = isDirected ? ["From", "To"] : ["Cluster", "Other cluster"];
  const list = table(
    "Links",
    [
      ...ends.map((name, side) => textColumn(name, (link) => nodes[link[side]].name)),
      numberColumn(measure, (link) => link[2], format),
    ],
    [],
    { sortBy: 2, pageSize: 10, isBrief: true },
  );
  let [shown, selected] = [ordered, null];

  const buttons = boxes.map(({ x, y, width, height }, at) =>
    h(
      "button.node",
      {
        type: "button",
        title: nodes[at].name,
        style: placed(x - width / 2, y - height / 2, width, height),
        onclick: () => pick(at),
      },
      h("b", nodes[at].name),
      nodes[at].detail && h("small", nodes[at].detail),
    ),
  );

  function pick(at) {
    selected = at === selected ? null : at;
    redraw();
    onSelect?.(selected);
  }

  function redraw() {
    const active = shown.filter(
      ([from, to]) => selected === null || from === selected || to === selected,
    );
    const linked = new Set(active.flatMap(([from, to]) => [from, to]));
    buttons.forEach((element, at) => {
      element.setAttribute("aria-pressed", at === selected);
      element.classList.toggle(
        "faded",
        isDirected && links.length > 0 && at !== selected && !linked.has(at),
      );
      element.style.background = tint(nodes[at].shade);
    });
    const strongest = ordered[0]?.[2] || 1;
    const isMutual = ([from, to]) =>
      isDirected && links.some((other) => other[0] === to && other[1] === from);
    const lines = shown
      .toReversed()
      .map((link) =>
        linkLine(boxes[link[0]], boxes[link[1]], link[2] / strongest, {
          isDirected,
          isBent: isMutual(link),
          isFaded: !active.includes(link),
        }),
      );
    const focused = document.activeElement;
    view.draw(...size, lines, buttons);
    if (buttons.includes(focused)) focused.focus({ preventScroll: true });
    list.setRows(active);
  }

  const describe = (hidden) =>
    links.length
      ? `${format(ordered.at(-1 - hidden)[2])} (${links.length - hidden} of ${counted(links.length, "link")})`
      : "no links";
  const limits = {
    max: Math.max(0, links.length - 1),
    value: Math.max(0, links.length - shownAtFirst),
    describe,
  };
  const control = slider(`Least ${measure.toLowerCase()}`, limits, (hidden) => {
    shown = ordered.slice(0, links.length - hidden);
    redraw();
  });
  view.fit();
  return { slider: control, stage: view, table: list, redraw };
}

function linkLine(from, to, share, { isDirected, isBent, isFaded }) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const bend = isBent ? 16 / length : 0;
  const middle = {
    x: (from.x + to.x) / 2 - (to.y - from.y) * bend,
    y: (from.y + to.y) / 2 + (to.x - from.x) * bend,
  };
  const [start, tip] = [edgeTowards(from, middle), edgeTowards(to, middle)];
  const [thickness, angle] = [1 + 3 * share, Math.atan2(tip.y - middle.y, tip.x - middle.x)];
  const head = isDirected ? 7 + 1.5 * thickness : 0;
  const end = { x: tip.x - head * Math.cos(angle), y: tip.y - head * Math.sin(angle) };
  const turn = `translate(${tip.x} ${tip.y}) rotate(${(180 * angle) / Math.PI})`;
  return svg(
    "g.link",
    { opacity: isFaded ? 0.08 : 0.35 + 0.55 * share },
    svg("path", {
      d: `M${start.x} ${start.y}Q${middle.x} ${middle.y} ${end.x} ${end.y}`,
      "stroke-width": thickness,
    }),
    isDirected &&
      svg("polygon", {
        points: `0,0 ${-head},${head / 2.2} ${-head},${-head / 2.2}`,
        transform: turn,
      }),
  );
}

/** Where the way from a box's middle to a point leaves the box. */
function edgeTowards(box, point) {
  const [dx, dy] = [point.x - box.x, point.y - box.y];
  const reach = Math.min(
    (box.width / 2 + 2) / Math.abs(dx),
    (box.height / 2 + 2) / Math.abs(dy),
    1,
  );
  return { x: box.x + dx * reach, y: box.y + dy * reach };
}

function dependencyNetwork(
  { nodes, links },
  { measure, format, explanation, shadesTargets, spacing },
) {
  if (!links.length) return empty("This model has no links.");
  const targets = new Set(links.map(([, to]) => to));
  const boxes = nodes.map((name, at) => ({
    name,
    shade: shadesTargets && targets.has(at) ? 0.8 : 0,
  }));
  const drawn = graph("Dependency network", boxes, links, { measure, format, spacing });
  const help = hint(explanation, " Choose a box to see only its links.");
  return [
    drawn.slider,
    nodes.length > FEW_NODES
      ? [drawn.stage, help, drawn.table]
      : [split(drawn.stage, drawn.table), help],
  ];
}
