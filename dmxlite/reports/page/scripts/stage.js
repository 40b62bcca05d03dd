// A drawing that can be dragged and zoomed: boxes in HTML, over lines in SVG.

const LEAST_ZOOM = 0.02;
const MOST_ZOOM = 2.5;

/** The element has `draw(width, height, lines, boxes)`, and `fit(find)`. */
function stage(label, { role = "group", leastFit = LEAST_ZOOM } = {}) {
  let [zoom, width, height, drag] = [1, 1, 1, null];
  const [lines, boxes] = [
    svg("svg", { "aria-hidden": true }),
    h(".boxes", { role, "aria-label": label }),
  ];
  const drawing = h(".drawing", lines, boxes);
  const sheet = h(".sheet", drawing);
  const viewport = h(".viewport", { onwheel, onpointerdown, onpointermove }, sheet);

  function zoomTo(wanted) {
    const middle = [
      viewport.scrollLeft + viewport.clientWidth / 2,
      viewport.scrollTop + viewport.clientHeight / 2,
    ];
    const factor = Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, wanted)) / zoom;
    zoom *= factor;
    drawing.style.transform = `scale(${zoom})`;
    Object.assign(sheet.style, { width: `${width * zoom}px`, height: `${height * zoom}px` });
    viewport.scrollTo(
      middle[0] * factor - viewport.clientWidth / 2,
      middle[1] * factor - viewport.clientHeight / 2,
    );
  }

  /** Zoom out no further than `smallest`, and bring a box as near the middle as can be. */
  function fit(smallest, box) {
    zoomTo(
      Math.max(
        smallest,
        Math.min(1, (viewport.offsetWidth - 2) / width, (viewport.offsetHeight - 2) / height),
      ),
    );
    if (!box) return;
    viewport.scrollTo(
      (box.offsetLeft + box.offsetWidth / 2) * zoom - viewport.clientWidth / 2,
      (box.offsetTop + box.offsetHeight / 2) * zoom - viewport.clientHeight / 2,
    );
  }

  function onwheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomTo(zoom * 1.002 ** -event.deltaY);
  }

  function onpointerdown(event) {
    drag = [event.clientX + viewport.scrollLeft, event.clientY + viewport.scrollTop];
  }

  function onpointermove(event) {
    const isDragged = drag && event.buttons === 1 && event.pointerType === "mouse";
    if (isDragged) viewport.scrollTo(drag[0] - event.clientX, drag[1] - event.clientY);
  }

  const element = h(
    ".stage",
    viewport,
    h(
      ".zoom",
      button("−", () => zoomTo(zoom / 1.3), { "aria-label": "Zoom out" }),
      button("+", () => zoomTo(zoom * 1.3), { "aria-label": "Zoom in" }),
      button("Fit", () => fit(LEAST_ZOOM)),
    ),
  );
  element.draw = (newWidth, newHeight, newLines, newBoxes) => {
    [width, height] = [newWidth, newHeight];
    Object.assign(drawing.style, { width: `${width}px`, height: `${height}px` });
    show(lines, newLines);
    show(boxes, newBoxes);
    zoomTo(zoom);
  };
  // It waits a frame, since a new stage has no size yet.
  element.fit = (find) => requestAnimationFrame(() => fit(leastFit, find()));
  return element;
}

const placed = (x, y, width, height) => ({
  left: `${x}px`,
  top: `${y}px`,
  width: `${width}px`,
  height: `${height}px`,
});

const ruler = document.createElement("canvas").getContext("2d");

function textWidth(text, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}
