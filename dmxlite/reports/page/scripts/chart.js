// Charts, drawn by Plotly.

const DASHES = ["solid", "longdashdot", "dashdot"];
const CHART_OPTIONS = {
  displaylogo: false,
  modeBarButtons: [["zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]],
};

/** Plotly reads tags, entities and `%{...}` in its text. Users' text must pass through here. */
const inert = (text) => text.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

/** `hover` is a template for the tooltip, which the name heads. */
function line(name, x, y, style, hover, more = {}) {
  const hovertemplate = `<b>%{meta}</b><br>${hover}<extra></extra>`;
  return {
    type: "scatter",
    mode: "lines",
    meta: inert(name),
    x,
    y,
    line: { width: 2.25, ...style },
    hovertemplate,
    ...more,
  };
}

const guide = (name, x, y, dash) =>
  line(name, x, y, { color: "#7b8594", width: 1.5, dash }, "", {
    hovertemplate: null,
    hoverinfo: "skip",
  });
/** Past the palette's end, lines differ in their dashes. */
const lineStyle = (position) => ({
  color: colorAt(position),
  dash: DASHES[Math.floor(position / PALETTE.length) % DASHES.length],
});
const verticalRule = (x) => ({
  type: "line",
  x0: x,
  x1: x,
  yref: "paper",
  y0: 0,
  y1: 1,
  line: { color: INK, width: 1 },
});

function axis(title, more = {}) {
  const lines = {
    gridcolor: "#e9ecf1",
    linecolor: "#c9cfd8",
    zerolinecolor: "#9aa3b0",
    showline: true,
  };
  return { title: { text: inert(title), standoff: 10 }, automargin: true, ...lines, ...more };
}

/** Plotly takes longer to load than all the rest, so it waits in the page until a chart needs it. */
function loadCharting() {
  const source = document.getElementById("charting");
  source?.replaceWith(h("script", source.textContent));
}

/** The element has `draw(traces, layout)`, which waits until it is on the page. */
function chart(label, traces = [], layout = {}) {
  loadCharting();
  const element = h(".chart", { role: "figure", "aria-label": label });
  function render() {
    if (!element.clientWidth) return;
    const font = { family: getComputedStyle(element).fontFamily, size: 12, color: "#46505f" };
    const size = {
      width: element.clientWidth,
      height: element.clientHeight,
      margin: { l: 8, r: 14, t: 26, b: 8 },
    };
    Plotly.react(
      element,
      traces,
      { font, ...size, showlegend: false, hovermode: "closest", ...layout },
      CHART_OPTIONS,
    );
  }
  const observer = new ResizeObserver(() => {
    if (element.isConnected) return render();
    observer.disconnect();
    Plotly.purge(element);
  });
  observer.observe(element);
  element.draw = (newTraces, newLayout) => {
    [traces, layout] = [newTraces, newLayout];
    render();
  };
  return element;
}

/** The key to a chart's grey lines: pairs of a name and a CSS border style. */
const guideLegend = (...guides) =>
  h(
    ".legend",
    guides.map(([name, style]) =>
      h("span.keyed", h("span.dash", { style: { "border-top-style": style } }), name),
    ),
  );
