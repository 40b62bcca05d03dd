// Actual against predicted values of a continuous target.

function scatterPlot(report, leaderboard, entries) {
  const figure = (name) => (entry) => entry.figures[name];
  const error = comparedColumn("RMSE", figure("RMSE"), number, entries);
  const columns = [
    error,
    comparedColumn("R²", figure("RSquared"), decimal, entries),
    comparedColumn("Score", (entry) => entry.score, number, entries),
  ];
  const [{ scatter, cases }] = entries;
  const foot = [
    "A score of 1 is no better than always guessing the mean.",
    scatter.Actual.length < cases &&
      ` The plot has ${whole(scatter.Actual.length)} of ${counted(cases, "case")}; the scores use all.`,
  ];
  const [name, size] = leader(entries, error, true);
  const options = entries.length > 1 ? ["All models", ...names(entries)] : names(entries);
  return choose("Show", options, (chosen) => [
    answer(
      name,
      `${entries.length > 1 ? " comes nearest to" : " estimates"} ${leaderboard.name}, with a root mean square error of `,
      size,
      leaderboard.isDate ? " days." : ".",
    ),
    split(
      card(null, scatterChart(report, leaderboard, chosen ? [entries[chosen - 1]] : entries)),
      keyTable(report, "Scores", columns, entries, { foot }),
    ),
  ]);
}

function scatterChart(report, { name, isDate }, entries) {
  const values = entries.flatMap(({ scatter }) => [...scatter.Actual, ...scatter.Predicted]);
  const format = spanning(values, isDate);
  const onAxis = (numbers) => numbers.map((value) => value * (isDate ? MILLISECONDS_A_DAY : 1));
  const traces = entries.map((entry) => {
    const { Actual: actual, Predicted: predicted } = entry.scatter;
    const marker = { color: colorOf(report, entry), size: 5, opacity: 0.45 };
    return dots(entry.name, onAxis(actual), onAxis(predicted), marker, (point) => [
      `Actual ${format(actual[point])}`,
      `Predicted ${format(predicted[point])}`,
    ]);
  });
  const [ends, type] = [onAxis([least(values), most(values)]), isDate ? "date" : "linear"];
  return chart("Scatter plot", [...traces, guide("Ideal model", ends, ends)], {
    xaxis: axis(`Actual ${name}`, { type }),
    yaxis: axis(`Predicted ${name}`, { type }),
  });
}
