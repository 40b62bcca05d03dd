// Time series: history and forecasts, and the trees and equations behind them.

const HISTORY_AT_FIRST = 100;
const SCALES = ["A chart each", "One axis", "Relative"];

/** A series' figures have the digits to show its narrowest band, and at least hundredths. */
function seriesFormat(values, lows, highs) {
  const widths = lows.map((low, step) => highs[step] - low).filter((width) => width > 0);
  return resolving([...values, ...lows, ...highs], Math.min(0.01, least(widths) / 20));
}

const timeAxis = (hasDates, times) =>
  axis(
    "Time",
    hasDates
      ? { type: "date" }
      : { type: "category", categoryorder: "array", categoryarray: times, nticks: 10 },
  );

function forecastViewer({ series, hasDates, assumedInputs }) {
  const all = series.map((one, index) => ({
    ...one,
    color: colorAt(index),
    format: seriesFormat(one.means, one.lows, one.highs),
  }));
  const longest = most(all.map(({ history }) => history.length));
  const hasLongPast = longest > HISTORY_AT_FIRST;
  const steps = slider("Steps ahead", { min: 1, max: all[0].means.length, initial: 5 });
  const past = slider("Steps back", {
    min: Math.min(10, longest),
    max: longest,
    initial: HISTORY_AT_FIRST,
  });
  const [scale, bands] = [selectField("Scale", SCALES), checkbox("95% bands", true)];
  const choices = all.map(({ name, color }, index) =>
    checkbox(keyed(color, name), index === 0, `series.${name}`),
  );
  const withChosen = (controls, draw) =>
    following([...controls, ...choices], () =>
      draw(all.filter((_, index) => all.length === 1 || choices[index].current)),
    );

  function plots(chosen) {
    const options = {
      steps: steps.current,
      past: hasLongPast ? past.current : longest,
      hasBands: bands.current,
      isRelative: all.length > 1 && scale.current === 2,
    };
    const plot = (together, height) => {
      const traces = together.flatMap((one) => seriesTraces(one, options));
      const times = [...new Set(traces.flatMap((trace) => trace.x))].sort(
        (one, other) => one - other,
      );
      const yaxis = options.isRelative
        ? axis("Share of the series' average", { tickformat: ".0%" })
        : axis("Value");
      return chart("History and forecasts", traces, {
        xaxis: timeAxis(hasDates, times),
        yaxis,
        height,
      });
    };
    if (!chosen.length) return empty("Tick a series to see its chart.");
    return scale.current || chosen.length === 1
      ? plot(chosen)
      : chosen.map((one) => plot([one], 240));
  }

  const plotted = card(null, withChosen([steps, past, scale, bands], plots));
  return [
    withChosen([steps], ([first]) => first && forecastAnswer(first, steps.current - 1)),
    steps,
    hasLongPast && past,
    all.length > 1 && scale,
    bands,
    all.length > 1
      ? h(".split.narrow", plotted, card("Series", findable(choices, names(all), "series")))
      : plotted,
    assumedInputs.length > 0 &&
      hint(`These forecasts assume the usual recent values of ${assumedInputs.join(", ")}.`),
    withChosen([steps], (chosen) => chosen.length > 0 && forecastTable(chosen, steps.current)),
  ];
}

function forecastAnswer({ name, times, history, means, lows, highs, format }, step) {
  if (means[step] === null) return answer(`${name} has too few values to forecast.`);
  return answer(
    [
      `${name} is forecast to be `,
      strong(format(means[step])),
      ` at ${times[history.length + step] ?? `step ${step + 1}`}`,
    ],
    lows[step] !== null && `, with a 95% band from ${format(lows[step])} to ${format(highs[step])}`,
    ".",
  );
}

function forecastTable(chosen, steps) {
  const rows = chosen.flatMap((one) => range(steps).map((step) => ({ one, step })));
  const figure = (name, values) =>
    numberColumn(name, ({ one, step }) => one[values][step], number, {
      cell: ({ one, step }) => one.format(one[values][step]),
    });
  const time = textColumn("Time", ({ one, step }) => one.times[one.history.length + step] ?? "");
  const name = textColumn("Series", ({ one }) => one.name);
  const first = {
    ...time,
    cell: (row) => [time.value(row), chosen.length > 1 && h("small.below", row.one.name)],
    parts: [name, time],
  };
  return table(
    "Forecasts",
    [first, figure("Forecast", "means"), figure("95% from", "lows"), figure("95% to", "highs")],
    rows,
    { pageSize: 15 },
  );
}

function seriesTraces(
  { name, color, format, times, history, means, lows, highs },
  { steps, past, hasBands, isRelative },
) {
  const known = history.filter((value) => value !== null);
  const unit = (isRelative && sum(known.map(Math.abs)) / known.length) || 1;
  const scaled = (values) => values.map((value) => (value === null ? null : value / unit));
  const [before, actual] = [times.slice(0, history.length).slice(-past), history.slice(-past)];
  // A forecast's line starts from the last known value.
  const ahead = times.slice(history.length - 1, history.length + steps);
  const [middle, bottom, top] = [means, lows, highs].map((values) => [
    history.at(-1),
    ...values.slice(0, steps),
  ]);
  const tip = (step) => [
    `${ahead[step]}: ${format(middle[step])}`,
    ...(step ? [`95% from ${format(bottom[step])} to ${format(top[step])}`] : []),
  ];
  return [
    line(name, before, scaled(actual), { color, width: 1.75 }, (step) => [
      `${before[step]}: ${format(actual[step])}`,
    ]),
    line("Forecast", ahead, scaled(middle), { color, dash: "dot" }, tip),
    ...(hasBands ? band(ahead, scaled(bottom), scaled(top), color) : []),
  ];
}

function seriesModel({ series }, treeView) {
  const trees = treeView ? linkTrees(treeView) : [];
  return chooseNamed("Series", series, ({ name, equations }) => {
    const tree = trees.find((own) => own.name === name);
    const term = (text) => (text.startsWith(`${name}(`) ? text.slice(name.length + 1, -1) : text);
    const shortened = (text) =>
      text.replace(/\d+\.\d{5,}(e[-+]?\d+)?/g, (figure) => number(Number(figure)));
    const described = equations.map(([caption, description, rows]) =>
      card(
        caption,
        h("p.formula", shortened(description)),
        facts(rows.map(([label, value]) => [term(label), number(value)])),
      ),
    );
    const [, blend] = equations.find(([caption]) => caption === "Blend") ?? [];
    const parts = blend?.replace("Blend: ", "").split("; ") ?? [
      ...(tree ? ["an autoregressive tree"] : []),
      ...equations.map(([caption]) => caption),
    ];
    return [
      parts.length
        ? answer(
            `${name} is forecast by ${blend ? "a blend of " : ""}`,
            listed(parts.map(strong)),
            ".",
          )
        : answer(`${name} has no equation.`),
      described.length > 0 && h(".cards", described),
      tree && [h("h2.heading", "Autoregressive tree"), drawTree(tree)],
    ];
  });
}
