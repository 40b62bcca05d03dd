// The back-test of a time series: forecasts from earlier origins, against what came true.

function backTestViewer({ series, horizon, origins, knownInputs, hasDates }, memory) {
  const scored = series.filter(({ points }) => points > 0);
  if (!scored.length) return empty("The series are too short to hold any values back.");
  const points = sum(scored.map((one) => one.points));
  const covered = sum(scored.map((one) => one.points * one.coverage));
  const wins = scored.filter(({ error, naiveError }) => error < naiveError).length;
  const inputs = knownInputs.length ? ` It was given the true ${knownInputs.join(", ")}.` : "";
  const drawn = (one) =>
    card(
      null,
      chart("Back-test", backTestTraces(one), {
        xaxis: axis("Time", hasDates ? { type: "date" } : { type: "category", nticks: 10 }),
        yaxis: axis("Value"),
      }),
      legend(
        ["Actual", "Forecast, with its 95% band", "Seasonal naive"],
        [INK, colorAt(0), colorAt(1)],
      ),
    );
  return [
    chooseNamed("Series", scored, drawn, { memory }),
    hint(
      `The model was trained afresh at ${counted(origins, "earlier time")}, and forecast `,
      `${counted(horizon, "step")} that it had not seen.${inputs} `,
      "The seasonal naive forecast just repeats the last period.",
    ),
    tiles([
      ["Series that beat the seasonal naive", `${whole(wins)} of ${whole(scored.length)}`],
      ["Values within the 95% band", percent(covered / points)],
      ["Values forecast", whole(points)],
    ]),
    table(
      "Errors",
      [
        textColumn("Series", (row) => row.name),
        numberColumn("Values", (row) => row.points, whole),
        numberColumn("Mean error", (row) => row.error),
        numberColumn("Naive's mean error", (row) => row.naiveError),
        numberColumn("Share of naive's", (row) => row.error / row.naiveError, percent),
        numberColumn("Within the band", (row) => row.coverage, percent),
      ],
      scored,
      { pageSize: 15 },
    ),
  ];
}

function backTestTraces({ times, actual, forecasts }) {
  const hover = "%{x}: %{y:,.5~r}";
  const silent = { hovertemplate: null, hoverinfo: "skip" };
  const dotted = { mode: "lines+markers", marker: { size: 4 } };
  const origins = forecasts.flatMap(({ first, means, lows, highs, naive }) => {
    const steps = times.slice(first, first + means.length);
    const band = { ...silent, fill: "tonexty", fillcolor: `${colorAt(0)}2b` };
    return [
      line("", steps, lows, { width: 0 }, "", silent),
      line("", steps, highs, { width: 0 }, "", band),
      line("Seasonal naive", steps, naive, { color: colorAt(1), width: 1.25, dash: "dot" }, hover),
      line("Forecast", steps, means, { color: colorAt(0) }, hover, dotted),
    ];
  });
  // The actual values come first, so that they set the order of times that are not dates.
  return [line("Actual", times, actual, { color: INK, width: 1.5 }, hover), ...origins];
}
