// Actual against predicted values of a continuous target.

function scatterPlot(report, leaderboard, entries) {
  const values = entries.flatMap(({ scatter }) => [...scatter.Actual, ...scatter.Predicted]);
  const ends = [least(values), most(values)];
  const traces = entries.map((entry) =>
    line(
      entry.name,
      entry.scatter.Actual,
      entry.scatter.Predicted,
      {},
      "Actual %{x:,.5~r}<br>Predicted %{y:,.5~r}",
      {
        mode: "markers",
        marker: { color: colorAt(positionOf(report, entry)), size: 5, opacity: 0.45 },
      },
    ),
  );
  const layout = {
    xaxis: axis(`Actual ${leaderboard.name}`),
    yaxis: axis(`Predicted ${leaderboard.name}`),
  };
  const key = keyTable(
    report,
    "Scores",
    [
      numberColumn("Score", (entry) => entry.measures["Scatter Score"], number),
      numberColumn("RMSE", (entry) => entry.measures["Root Mean Square Error"]),
      numberColumn("R²", (entry) => entry.measures["R Squared"], decimal),
    ],
    entries,
  );
  const [{ scatter, cases }] = entries;
  const sampling =
    scatter.Actual.length < cases &&
    ` The plot has ${whole(scatter.Actual.length)} of ${counted(cases, "case")}; the scores use all.`;
  return split(
    card(
      null,
      chart("Scatter plot", [...traces, guide("Ideal", ends, ends, "dot")], layout),
      guideLegend(["Ideal model", "dotted"]),
    ),
    h(".side", key, hint("A score of 1 is no better than always guessing the mean.", sampling)),
  );
}
