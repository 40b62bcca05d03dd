// The lines of a graph, which bend around the boxes in their way.

const BENDS = [0, 16, 50, -50, 90, -90, 130, -130, 180, -180, 240, -240];
const CLEARANCE = 5;
const CURVE_SAMPLES = 40;

/** The point that pulls a link's curve, so far to one side of the straight way. */
function pullOf(from, to, bend) {
  const sideways = bend / (Math.hypot(to.x - from.x, to.y - from.y) || 1);
  return {
    x: (from.x + to.x) / 2 - (to.y - from.y) * sideways,
    y: (from.y + to.y) / 2 + (to.x - from.x) * sideways,
  };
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

/** The least bend that passes behind no box, if any does. Links both ways bend, so as not to overlap. */
function clearBend(boxes, [from, to], isMutual) {
  function isClear(bend) {
    const pull = pullOf(boxes[from], boxes[to], bend);
    const [start, end] = [edgeTowards(boxes[from], pull), edgeTowards(boxes[to], pull)];
    const along = (share, side) =>
      (1 - share) ** 2 * start[side] +
      2 * share * (1 - share) * pull[side] +
      share ** 2 * end[side];
    const points = range(CURVE_SAMPLES).map((step) =>
      ["x", "y"].map((side) => along(step / CURVE_SAMPLES, side)),
    );
    const isCrossed = (box) =>
      points.some(
        ([x, y]) =>
          Math.abs(x - box.x) < box.width / 2 + CLEARANCE &&
          Math.abs(y - box.y) < box.height / 2 + CLEARANCE,
      );
    const isOffSheet = points.some(([x, y]) => x < 0 || y < 0);
    return (
      !isOffSheet && !boxes.some((box, node) => node !== from && node !== to && isCrossed(box))
    );
  }
  const bends = BENDS.filter((bend) => bend !== (isMutual ? 0 : BENDS[1]));
  return bends.find(isClear) ?? bends[0];
}

const arrowHead = (tip, angle, size) =>
  svg("polygon", {
    points: `0,0 ${-size},${size / 2.2} ${-size},${-size / 2.2}`,
    transform: `translate(${tip.x} ${tip.y}) rotate(${(180 * angle) / Math.PI})`,
  });

function linkLine(from, to, share, { isDirected, bend, isFaded, thickest }) {
  const pull = pullOf(from, to, bend);
  const [start, tip] = [edgeTowards(from, pull), edgeTowards(to, pull)];
  const [thickness, angle] = [
    1 + (thickest - 1) * share,
    Math.atan2(tip.y - pull.y, tip.x - pull.x),
  ];
  const head = isDirected ? 7 + 1.5 * thickness : 0;
  const end = { x: tip.x - head * Math.cos(angle), y: tip.y - head * Math.sin(angle) };
  return svg(
    "g.link",
    { opacity: isFaded ? 0.08 : 0.35 + 0.55 * share },
    svg("path", {
      d: `M${start.x} ${start.y}Q${pull.x} ${pull.y} ${end.x} ${end.y}`,
      "stroke-width": thickness,
    }),
    isDirected && arrowHead(tip, angle, head),
  );
}

/** A step from a box to itself, over its top left corner. */
function loopLine({ x, y, width, height, loop }) {
  const [left, top] = [x - width / 2 + 10, y - height / 2];
  return svg(
    "g.loop",
    svg("path", { d: `M${left} ${top}v-7a9 9 0 0 1 18 0` }),
    arrowHead({ x: left + 18, y: top }, Math.PI / 2, 8),
    svg("text", { x: left + 25, y: top - 6 }, loop),
  );
}
