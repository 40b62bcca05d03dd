// The cross-validation report.

function foldsPage(report, memory) {
  return chooseNamed(
    "Target",
    report.folds,
    ({ kind, rows }) => chooseRivals(rows, (rivals) => foldMeasures(report, kind, rivals)),
    { memory },
  );
}

function foldMeasures(report, kind, rows) {
  const measures = [...new Set(rows.map((row) => row.measure))];
  const columns = [
    modelColumn(report),
    textColumn("Measure", (row) => row.measure),
    numberColumn("Average", (row) => row.average),
    numberColumn("Deviation", (row) => row.deviation),
    ...rows[0].values.map((_, fold) =>
      numberColumn(`Fold ${fold + 1}`, (row) => row.values[fold]),
    ),
  ];
  const plotted = choose(
    "Measure",
    measures,
    (at) =>
      foldChart(
        report,
        rows.filter((row) => row.measure === measures[at]),
      ),
    {
      initial: measures.indexOf(RANKINGS[kind].measure),
    },
  );
  return [plotted, table("All folds", columns, rows)];
}

function foldChart(report, rows) {
  const traces = rows.flatMap((row, place) => {
    const color = colorAt(positionOf(report, row));
    const spread = { type: "data", array: [row.deviation], color: INK, thickness: 1.25, width: 7 };
    return [
      line(
        row.name,
        row.values,
        row.values.map(() => place),
        {},
        "Fold %{customdata}: %{x:,.4~r}",
        {
          mode: "markers",
          marker: { color, size: 11, opacity: 0.65 },
          customdata: row.values.map((_, fold) => fold + 1),
        },
      ),
      line(row.name, [row.average], [place], {}, "Average %{x:,.4~r}", {
        mode: "markers",
        marker: { color: INK, symbol: "diamond", size: 9 },
        error_x: spread,
      }),
    ];
  });
  const ticks = {
    tickvals: range(rows.length),
    ticktext: rows.map((row) => inert(row.name)),
    range: [rows.length - 0.5, -0.5],
    zeroline: false,
    ticklabelstandoff: 8,
  };
  const plot = chart("Each fold's measure", traces, {
    xaxis: axis(rows[0].measure),
    yaxis: axis("", ticks),
  });
  plot.style.height = `${100 + 38 * rows.length}px`;
  return card(
    null,
    plot,
    hint(
      "A dot is one fold, scored by a model trained on the others. The diamond is their average, with one deviation each way.",
    ),
  );
}
