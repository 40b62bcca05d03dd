// Time series: history and forecasts, and the trees and equations behind them.

const SERIES_AT_FIRST = 3;
const HISTORY_AT_FIRST = 100;

function forecastViewer({ series, hasDates, assumedInputs }) {
  const chosen = new Set(range(Math.min(SERIES_AT_FIRST, series.length)));
  const settings = { steps: 5, past: HISTORY_AT_FIRST, hasBands: true, isRelative: false };
  const plot = chart("History and forecasts");
  const list = table(
    "Forecasts",
    [
      textColumn("Series", (row) => row.name),
      textColumn("Time", (row) => row.time),
      numberColumn("Forecast", (row) => row.mean ?? NaN),
      numberColumn("95% from", (row) => row.low ?? NaN),
      numberColumn("95% to", (row) => row.high ?? NaN),
    ],
    [],
    { pageSize: 15 },
  );

  function update(change) {
    Object.assign(settings, change);
    const traces = [...chosen].flatMap((at) => seriesTraces(series[at], lineStyle(at), settings));
    const times = [...new Set(traces.flatMap((trace) => trace.x))].sort(
      (one, other) => one - other,
    );
    const scale = hasDates
      ? { type: "date" }
      : { type: "category", categoryorder: "array", categoryarray: times, nticks: 10 };
    const yaxis = settings.isRelative
      ? axis("Share of the series' average", { tickformat: ".0%" })
      : axis("Value");
    plot.draw(traces, { xaxis: axis("Time", scale), yaxis });
    list.setRows(
      [...chosen]
        .map((at) => series[at])
        .flatMap(({ name, times, history, means, lows, highs }) =>
          range(settings.steps).map((step) => ({
            name,
            time: times[history.length + step] ?? "",
            mean: means[step],
            low: lows[step],
            high: highs[step],
          })),
        ),
    );
  }

  const longest = most(series.map(({ history }) => history.length));
  const choices = series.map(({ name }, at) =>
    checkbox(keyed(colorAt(at), name), chosen.has(at), (isChecked) => {
      chosen[isChecked ? "add" : "delete"](at);
      update();
    }),
  );
  return [
    field(
      "Scale",
      select(["Absolute", "Relative"], 0, (at) => update({ isRelative: at === 1 })),
    ),
    longest > HISTORY_AT_FIRST &&
      slider("Steps back", { min: 10, max: longest, value: settings.past }, (past) =>
        update({ past }),
      ),
    slider("Steps ahead", { min: 1, max: series[0].means.length, value: settings.steps }, (steps) =>
      update({ steps }),
    ),
    checkbox("95% bands", settings.hasBands, (hasBands) => update({ hasBands })),
    h(
      ".split.narrow",
      card(null, plot, guideLegend(["History", "solid"], ["Forecast", "dotted"])),
      card("Series", h(".fields", choices)),
    ),
    assumedInputs.length > 0 &&
      hint(`These forecasts assume the usual recent values of ${assumedInputs.join(", ")}.`),
    list,
  ];
}

function seriesTraces(
  { name, times, history, means, lows, highs },
  style,
  { steps, past, hasBands, isRelative },
) {
  const known = history.filter((value) => value !== null);
  const unit = (isRelative && sum(known.map(Math.abs)) / known.length) || 1;
  const scaled = (values) => values.map((value) => (value === null ? null : value / unit));
  const ahead = times.slice(history.length - 1, history.length + steps);
  const forecast = (values) => scaled([history.at(-1), ...values.slice(0, steps)]);
  const hover = `%{x}: %{y:${isRelative ? ".1%" : ",.5~r"}}`;
  const edge = (values, more) =>
    line(name, ahead, forecast(values), { width: 0 }, "", {
      hovertemplate: null,
      hoverinfo: "skip",
      ...more,
    });
  return [
    ...(hasBands
      ? [edge(lows), edge(highs, { fill: "tonexty", fillcolor: `${style.color}2b` })]
      : []),
    line(
      name,
      times.slice(0, history.length).slice(-past),
      scaled(history.slice(-past)),
      style,
      hover,
    ),
    line(name, ahead, forecast(means), { ...style, dash: "dot" }, hover),
  ];
}

function seriesModel({ series }, { trees = [], nodes = [] } = {}) {
  const linked = linkNodes(nodes);
  return chooseNamed("Series", series, ({ name, equations }) => {
    const tree = trees.find((each) => each.name === name && linked.has(each.root));
    const term = (text) => (text.startsWith(`${name}(`) ? text.slice(name.length + 1, -1) : text);
    const described = equations.map(([caption, description, rows]) =>
      card(
        caption,
        h(
          "p.formula",
          description.replace(/-?\d+\.\d{5,}(e[-+]?\d+)?/g, (figure) =>
            Number(Number(figure).toPrecision(4)),
          ),
        ),
        facts(rows.map(([label, value]) => [term(label), number(value)])),
      ),
    );
    return [
      tree && [h("h2.heading", "Autoregressive tree"), drawTree(tree, linked.get(tree.root))],
      described.length > 0 && [h("h2.heading", "Equations"), h(".cards", described)],
    ];
  });
}
