// Charts, drawn by Plotly. It formats only the axes: tooltips come to it as finished text.

const CHART_GREY = "#7b8594";
const PICTURE = { format: "png", width: 1100, height: 680, scale: 2 };
const LONGEST_TICK = 24;

/** Plotly reads tags, entities and `%{...}` in its text. Users' text must pass through here. */
const inert = (text) => text.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

/** `tip(position)` gives the lines of a point's tooltip, which the name heads. */
function tooltips(name, points, tip) {
  if (!tip) return { hoverinfo: "skip" };
  const text = (_, index) => [`<b>${inert(name)}</b>`, ...tip(index).map(inert)].join("<br>");
  return { hoverinfo: "text", hovertext: points.map(text) };
}

const line = (name, x, y, style, tip, more) => ({
  type: "scatter",
  mode: "lines",
  name: inert(name),
  meta: name,
  x,
  y,
  line: { width: 2.25, ...style },
  ...tooltips(name, x, tip),
  ...more,
});

const dots = (name, x, y, marker, tip, more) =>
  line(name, x, y, { color: marker.color }, tip, { mode: "markers", marker, ...more });
const guide = (name, x, y, dash = "dot") =>
  line(name, x, y, { color: CHART_GREY, width: 1.5, dash });

/** Two traces, with the area between them filled. */
const band = (x, lows, highs, color) => [
  line("", x, lows, { width: 0 }),
  line("95% band", x, highs, { width: 0 }, null, { fill: "tonexty", fillcolor: faint(color) }),
];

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
  return {
    title: { text: inert(title), standoff: 10 },
    automargin: true,
    exponentformat: "B",
    ...lines,
    ...more,
  };
}

/** An axis with a row for each label, from the top down. A long one would crowd out the plot. */
const rowAxis = (labels) =>
  axis("", {
    tickvals: range(labels.length),
    ticktext: labels.map((label) =>
      inert(label.length > LONGEST_TICK ? `${label.slice(0, LONGEST_TICK - 1)}…` : label),
    ),
    range: [labels.length - 0.5, -0.5],
    zeroline: false,
    ticklabelstandoff: 8,
  });

/** Plotly takes longer to load than all the rest, so it waits in the page until a chart needs it. */
function loadCharting() {
  const source = document.getElementById("charting");
  source?.replaceWith(h("script", source.textContent));
}

/** A chart and its legend, which has the first trace of each name. */
function chart(title, traces, { height, hasLegend = true, ...layout }) {
  loadCharting();
  const element = h(".chart", {
    role: "figure",
    "aria-label": title,
    style: height ? { height: `${height}px` } : {},
  });
  const keys = traces.filter(
    ({ meta }, index) =>
      hasLegend && meta && traces.findIndex((trace) => trace.meta === meta) === index,
  );
  for (const trace of traces) trace.showlegend = keys.includes(trace);

  function render() {
    const common = {
      font: { family: getComputedStyle(element).fontFamily, size: 12, color: "#46505f" },
      separators: DECIMAL_SIGN + GROUP_SIGN,
      hovermode: "closest",
      ...layout,
    };
    const save = {
      name: "Download as a picture",
      icon: Plotly.Icons.camera,
      click: () => download(title, traces, common),
    };
    const size = {
      width: element.clientWidth,
      height: element.clientHeight,
      margin: { l: 8, r: 14, t: 26, b: 8 },
    };
    const options = {
      displaylogo: false,
      modeBarButtons: [["zoomIn2d", "zoomOut2d", "resetScale2d", save]],
    };
    Plotly.react(element, traces, { ...common, ...size, showlegend: false }, options);
  }

  const observer = new ResizeObserver(() => {
    if (element.clientWidth) render();
    if (element.isConnected) return;
    observer.disconnect();
    Plotly.purge(element);
  });
  observer.observe(element);
  return [element, keys.length > 0 && h(".legend", keys.map(traceKey))];
}

function traceKey({ meta, line: { color, dash }, fillcolor, mode }) {
  if (fillcolor || mode === "markers") return keyed(fillcolor ?? color, meta);
  const style = {
    "border-top-color": color,
    "border-top-style": { dot: "dotted", dash: "dashed" }[dash] ?? "solid",
  };
  return h("span.keyed", h("span.dash", { style }), h("span", meta));
}

/** A picture leaves the page behind, so it gets a title, the reader's choices and a legend. */
function download(title, data, layout) {
  const choices = [...document.querySelectorAll(".subject")].map(
    (list) => `${list.firstChild.textContent}: ${list.lastChild.selectedOptions[0].text}`,
  );
  const subtitle = { text: inert([document.title, ...choices].join(" · ")) };
  const titled = { ...layout, title: { text: inert(title), subtitle, x: 0.03 }, showlegend: true };
  Plotly.downloadImage({ data, layout: titled }, { ...PICTURE, filename: slug(title) });
}
