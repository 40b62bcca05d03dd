// The cross-validation report.

const DECIDING_MEASURES = {
  states: "Log Score",
  number: "Root Mean Square Error",
  clusters: "Case Likelihood",
};

function foldsPage(report) {
  return chooseNamed("Target", report.folds, ({ kind, rows, cases }) =>
    chooseRivals(rows, (rivals) => {
      const measures = [...new Set(rivals.map((row) => row.measure))];
      const leftOut = report.cases[0] - cases;
      const drawn = (chosen) =>
        foldMeasure(
          report,
          rivals.filter((row) => row.measure === measures[chosen]),
        );
      return [
        choose("Measure", measures, drawn, {
          initial: Math.max(0, measures.indexOf(DECIDING_MEASURES[kind])),
        }),
        leftOut > 0 &&
          warning(
            `The folds hold ${whole(cases)} of the ${whole(report.cases[0])} training cases: max_cases left out ${whole(leftOut)}.`,
          ),
        hint(report.split),
        foldSummary(report, rivals),
      ];
    }),
  );
}

function foldMeasure(report, rows) {
  const [{ measure, values }] = rows;
  const known = rows.filter((row) => row.average !== null);
  if (!known.length) return empty(`${measure} is not defined in any fold.`);
  const format = apart(
    spanning(rows.flatMap((row) => row.values)),
    rows.map((row) => row.average),
  );
  const sign = /Error|Fail|False/.test(measure) ? -1 : 1;
  const [best, second] = known.toSorted((one, other) => sign * (other.average - one.average));
  const lead = (fold) => sign * ((best.values[fold] ?? NaN) - (second.values[fold] ?? NaN));
  const wins = second && values.filter((_, fold) => lead(fold) > 0).length;
  const columns = [
    numberColumn("Fold", (fold) => fold + 1, whole),
    ...rows.map((row) => numberColumn(row.name, (fold) => row.values[fold], format)),
  ];
  return [
    answer(
      [
        strong(best.name),
        ` has ${second ? "the best" : "an"} average ${measure.toLowerCase()}${second ? "," : " of"} `,
      ],
      [strong(format(best.average)), `, with a deviation of ${number(best.deviation)}.`],
      second && ` It beats ${second.name} in ${wins} of ${counted(values.length, "fold")}.`,
    ),
    split(
      foldChart(report, known, format),
      table("Each fold", columns, range(values.length), { pageSize: 10 }),
    ),
  ];
}

function foldSummary(report, rows) {
  const alike = (row) =>
    rows.filter((other) => other.measure === row.measure).map((other) => other.average);
  return table(
    "All folds",
    [
      modelColumn(report),
      textColumn("Measure", (row) => row.measure),
      numberColumn("Average", (row) => row.average, number, {
        cell: (row) => apart(number, alike(row))(row.average),
      }),
      numberColumn("Deviation", (row) => row.deviation),
    ],
    rows,
    {
      context: rows[0].values.map((_, fold) =>
        numberColumn(`Fold ${fold + 1}`, (row) => row.values[fold]),
      ),
    },
  );
}

function foldChart(report, rows, format) {
  const traces = rows.flatMap((row, position) => {
    const { name, values, average, deviation } = row;
    const spread = { type: "data", array: [deviation], color: INK, thickness: 1.25, width: 7 };
    const marker = { color: colorOf(report, row), size: 11, opacity: 0.65 };
    return [
      dots(
        name,
        values,
        values.map(() => position),
        marker,
        (fold) => [`Fold ${fold + 1}: ${format(values[fold])}`],
      ),
      dots(
        name,
        [average],
        [position],
        { color: INK, symbol: "diamond", size: 9 },
        () => [`Average ${format(average)}`],
        { error_x: spread },
      ),
    ];
  });
  const layout = {
    xaxis: axis(rows[0].measure),
    yaxis: rowAxis(names(rows)),
    height: 120 + 44 * rows.length,
    hasLegend: false,
  };
  return card(
    null,
    chart("Each fold's measure", traces, layout),
    hint(
      "A dot is one fold, scored by a model that had not seen it. The diamond is their average, with one deviation each way.",
    ),
  );
}
