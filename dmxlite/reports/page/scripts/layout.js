// Placing a graph's boxes so that linked ones are near each other and none overlap.

const LAYOUT_ROUNDS = 150;
const BOX_GAP = 26;
const MARGIN = 28;

/** Boxes have a width and a height, and are given x and y, their middles. A link is [from, to, length]. */
function layOut(boxes, links, spacing) {
  const parts = connectedParts(boxes.length, links).map(({ members, distances }) => {
    const own = members.map((index) => boxes[index]);
    spread(own, distances, spacing);
    separate(own);
    return { own, ...moveToCorner(own) };
  });
  return pack(parts.sort((one, other) => other.height - one.height));
}

function connectedParts(count, links) {
  const distances = range(count).map((from) =>
    range(count).map((to) => (from === to ? 0 : Infinity)),
  );
  for (const [from, to, length] of links) {
    distances[from][to] = distances[to][from] = Math.min(distances[from][to], length);
  }
  for (const via of range(count)) {
    for (const row of distances)
      for (const to of range(count)) row[to] = Math.min(row[to], row[via] + distances[via][to]);
  }
  return distances
    .map((row) => range(count).filter((to) => row[to] < Infinity))
    .filter((members, index) => members[0] === index)
    .map((members) => ({
      members,
      distances: members.map((from) => members.map((to) => distances[from][to])),
    }));
}

/** Stress majorization from a spiral. The result is turned to lie flat, and stretched as boxes are. */
function spread(boxes, distances, spacing) {
  const points = boxes.map((_, index) =>
    [Math.cos(index * 2.4), Math.sin(index * 2.4)].map((side) => side * Math.sqrt(index + 1)),
  );
  for (let round = 0; round < LAYOUT_ROUNDS && points.length > 1; round++) {
    points.forEach((point, index) => {
      let [x, y, total] = [0, 0, 0];
      points.forEach((other, to) => {
        if (to === index) return;
        const [dx, dy, weight] = [
          point[0] - other[0],
          point[1] - other[1],
          distances[index][to] ** -2,
        ];
        const stretch = distances[index][to] / (Math.hypot(dx, dy) || 1);
        [x, y, total] = [
          x + weight * (other[0] + dx * stretch),
          y + weight * (other[1] + dy * stretch),
          total + weight,
        ];
      });
      [point[0], point[1]] = [x / total, y / total];
    });
  }
  const middle = [0, 1].map((side) => sum(points.map((point) => point[side])) / points.length);
  const centred = points.map(([x, y]) => [x - middle[0], y - middle[1]]);
  const angle =
    Math.atan2(
      2 * sum(centred.map(([x, y]) => x * y)),
      sum(centred.map(([x, y]) => x * x - y * y)),
    ) / 2;
  centred.forEach(([x, y], index) => {
    boxes[index].x = (x * Math.cos(angle) + y * Math.sin(angle)) * spacing[0];
    boxes[index].y = (y * Math.cos(angle) - x * Math.sin(angle)) * spacing[1];
  });
}

function separate(boxes) {
  for (let round = 0; round < LAYOUT_ROUNDS; round++) {
    for (const [index, one] of boxes.entries()) {
      for (const other of boxes.slice(0, index)) {
        const overlap = {
          x: (one.width + other.width) / 2 + BOX_GAP - Math.abs(one.x - other.x),
          y: (one.height + other.height) / 2 + BOX_GAP - Math.abs(one.y - other.y),
        };
        const side = overlap.x < overlap.y ? "x" : "y";
        const push = (Math.max(0, overlap[side]) / 2) * (one[side] < other[side] ? -1 : 1);
        one[side] += push;
        other[side] -= push;
      }
    }
  }
}

function moveToCorner(boxes) {
  const left = least(boxes.map((box) => box.x - box.width / 2));
  const top = least(boxes.map((box) => box.y - box.height / 2));
  for (const box of boxes) [box.x, box.y] = [box.x - left, box.y - top];
  return {
    width: most(boxes.map((box) => box.x + box.width / 2)),
    height: most(boxes.map((box) => box.y + box.height / 2)),
  };
}

/** In rows, which together have about the shape of a screen. */
function pack(parts) {
  const rowWidth = Math.sqrt(
    2.6 * sum(parts.map((part) => (part.width + MARGIN) * (part.height + MARGIN))),
  );
  let [x, y, width, height] = [MARGIN, MARGIN, 0, 0];
  for (const part of parts) {
    if (x > MARGIN && x + part.width > Math.max(width, rowWidth)) [x, y] = [MARGIN, height];
    for (const box of part.own) [box.x, box.y] = [box.x + x, box.y + y];
    x += part.width + MARGIN;
    [width, height] = [Math.max(width, x), Math.max(height, y + part.height + MARGIN)];
  }
  return [width, height];
}
