// The back-test of a time series: forecasts from earlier origins, against what came true.

function backTestViewer({ series, horizon, origins, knownInputs, hasDates }) {
  const scored = series.filter(({ points }) => points > 0);
  if (!scored.length) return empty("The series are too short to hold any values back.");
  const points = sum(scored.map((one) => one.points));
  const covered = sum(scored.map((one) => one.points * one.coverage));
  const wins = scored.filter(({ error, naiveError }) => error < naiveError).length;
  const help = hint(
    `The model was trained afresh at ${counted(origins, "earlier time")}, and forecast ${counted(horizon, "step")} that it had not seen. `,
    knownInputs.length > 0 && `It was given the true ${knownInputs.join(", ")}. `,
    "The seasonal naive forecast just repeats the last period.",
  );
  const drawn = (one) =>
    card(
      null,
      chart(`Back-test of ${one.name}`, backTestTraces(one), {
        xaxis: timeAxis(hasDates, one.times),
        yaxis: axis("Value"),
      }),
      help,
    );
  const columns = [
    textColumn("Series", (row) => row.name),
    numberColumn("Mean error", (row) => row.error),
    numberColumn("Naive's mean error", (row) => row.naiveError),
    numberColumn("Share of naive's", (row) => row.error / row.naiveError, percent),
    numberColumn("Within the band", (row) => row.coverage, percent),
    numberColumn("Values", (row) => row.points, whole),
  ];
  return [
    answer(
      [
        "The model beats the seasonal naive forecast in ",
        strong(`${whole(wins)} of ${counted(scored.length, "series", "series")}`),
      ],
      [
        ". Its 95% band holds ",
        strong(percent(covered / points)),
        ` of the ${counted(points, "value")} held back.`,
      ],
    ),
    chooseNamed("Series", scored, drawn),
    table("Errors", columns, scored, { pageSize: 15 }),
  ];
}

function backTestTraces({ times, actual, forecasts }) {
  const format = seriesFormat(
    ...["means", "lows", "highs"].map((name) => forecasts.flatMap((forecast) => forecast[name])),
  );
  const trace = (name, steps, values, style, more) =>
    line(name, steps, values, style, (step) => [`${steps[step]}: ${format(values[step])}`], more);
  const origins = forecasts.flatMap(({ first, means, lows, highs, naive }) => {
    const steps = times.slice(first, first + means.length);
    return [
      ...band(steps, lows, highs, colorAt(0)),
      trace("Seasonal naive", steps, naive, { color: colorAt(1), width: 1.25, dash: "dot" }),
      trace(
        "Forecast",
        steps,
        means,
        { color: colorAt(0) },
        { mode: "lines+markers", marker: { size: 4 } },
      ),
    ];
  });
  return [trace("Actual", times, actual, { color: INK, width: 1.5 }), ...origins];
}
