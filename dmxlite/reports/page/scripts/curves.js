// Lift, ROC, precision and recall, and calibration.

const SHARE_AXIS = { range: [-0.01, 1.01], tickformat: ".0%", zeroline: false };
const PERCENTS = Array.from({ length: 101 }, (_, percentile) => percentile / 100);

/** A threshold looks the same wherever it shows, with more digits if it may be a profit's peak. */
const thresholdText = ({ peaks }, value) =>
  cutOff(value, peaks?.below[peaks.thresholds.indexOf(value)]);
const thresholdColumn = (value) =>
  numberColumn("Threshold", value, number, { cell: (row) => thresholdText(row, value(row)) });
const thresholdTip = (curve, value) => `Threshold ${thresholdText(curve, value)}`;
const keyTable = (report, title, columns, rows, options) =>
  table(title, [modelColumn(report), ...columns], rows, options);

/** The name of the row that is best in a column, with any that tie, and its figure as shown. */
function leader(rows, column, isLowBest = false) {
  const [best, ...rest] = sorted(rows, column, isLowBest);
  const figure = textOf(column, best);
  const tied = names(rest.filter((row) => textOf(column, row) === figure));
  const tie = tied.length > 0 && [
    " (tied with ",
    tied.length > 2 ? `${tied.length} others` : listed(tied),
    ")",
  ];
  return [[strong(best.name), tie], strong(figure)];
}

function liftChart(report, curves, sought) {
  const taken = slider("Cases taken", {
    min: 1,
    max: 100,
    initial: 30,
    describe: (share) => `${share}%`,
  });
  const found = (curve, percentile) => (curve.lift[percentile] ?? NaN) / 100;
  const foundColumn = (share) =>
    comparedColumn(sought ? "Found" : "Right", (curve) => found(curve, share), percent, curves);
  const [{ hits, cases, randomEnd }] = curves;

  function lead(share) {
    const [name, figure] = leader(curves, foundColumn(share));
    const guessed = percent((share * randomEnd) / 1e4);
    return sought
      ? answer(
          `The likeliest ${share}% by `,
          name,
          " hold ",
          figure,
          ` of the cases with ${sought}. A random ${share}% hold ${guessed}.`,
        )
      : answer(
          `In its surest ${share}%, `,
          name,
          " predicts ",
          figure,
          ` of all cases rightly. Guessing gets ${guessed}.`,
        );
  }

  function plot(share) {
    const traces = curves.map((curve) =>
      line(
        curve.name,
        PERCENTS,
        range(101).map((step) => found(curve, step)),
        curve.style,
        (step) => [
          `${percent(found(curve, step))} in the first ${step}%`,
          thresholdTip(curve, curve.thresholds[step]),
        ],
      ),
    );
    const guides = [
      guide("Ideal model", [0, sought ? hits / cases : 1, 1], [0, 1, 1], "dash"),
      guide("Random guess", [0, 1], [0, randomEnd / 100]),
    ];
    return chart("Lift chart", [...traces, ...guides], {
      xaxis: axis("Cases taken, the likeliest first", SHARE_AXIS),
      yaxis: axis(
        sought ? `Found, of those with ${sought}` : "Taken and predicted rightly",
        SHARE_AXIS,
      ),
      shapes: [verticalRule(share / 100)],
    });
  }

  const help = "The area under the curve, as a share of the ideal one's";
  const key = (share) =>
    keyTable(
      report,
      `In the first ${share}%`,
      [
        foundColumn(share),
        thresholdColumn((curve) => curve.thresholds[share]),
        comparedColumn("Score", (curve) => curve.score, decimal, curves, { help }),
      ],
      curves,
      { id: "lift" },
    );
  return [
    following([taken], lead),
    split(
      card(null, following([taken], plot)),
      h(".side", card(null, taken), following([taken], key)),
    ),
  ];
}

function curveChart(title, [xTitle, yTitle], traces, key) {
  const layout = { xaxis: axis(xTitle, SHARE_AXIS), yaxis: axis(yTitle, SHARE_AXIS) };
  return split(card(null, chart(title, traces, layout)), key);
}

function rocChart(report, curves, sought) {
  const traces = curves.map((curve) => {
    const { FalsePositiveRate: alarms, TruePositiveRate: found, Threshold: thresholds } = curve.roc;
    return line(curve.name, alarms, found, curve.style, (step) => [
      `${percent(found[step])} found, ${percent(alarms[step])} false alarms`,
      thresholdTip(curve, thresholds[step]),
    ]);
  });
  const column = comparedColumn("AUC", (curve) => curve.auc, decimal, curves);
  const [name, figure] = leader(curves, column);
  const foot = `AUC is the chance that a case with ${sought} is ranked above one without it.`;
  return [
    answer(
      name,
      curves.length > 1 ? " ranks the cases best, with an AUC of " : " has an AUC of ",
      figure,
      `. Guessing has ${number(0.5)}.`,
    ),
    curveChart(
      "ROC curves",
      ["False positive rate", "True positive rate"],
      [...traces, guide("Random guess", [0, 1], [0, 1])],
      keyTable(report, "Area under the curve", [column], curves, { foot }),
    ),
  ];
}

function precisionChart(report, curves, sought) {
  const traces = curves.map((curve) => {
    const { Recall: recall, Precision: precision, Threshold: thresholds } = curve.precisionRecall;
    return line(curve.name, recall, precision, { ...curve.style, shape: "vh" }, (step) => [
      `Precision ${percent(precision[step])} at recall ${percent(recall[step])}`,
      thresholdTip(curve, thresholds[step]),
    ]);
  });
  const share = curves[0].hits / curves[0].cases;
  const column = comparedColumn(
    "Average precision",
    (curve) => curve.averagePrecision,
    decimal,
    curves,
  );
  const [name, figure] = leader(curves, column);
  const foot = `Precision is the share of the cases taken that have ${sought}. Recall is the share of all such cases that are taken.`;
  return [
    answer(
      name,
      curves.length > 1 ? " has the best average precision, " : " has an average precision of ",
      figure,
      `. Guessing has ${decimal(share)}.`,
    ),
    curveChart(
      "Precision and recall",
      ["Recall", "Precision"],
      [...traces, guide("Random guess", [0, 1], [share, share])],
      keyTable(report, "Over all thresholds", [column], curves, { foot }),
    ),
  ];
}

function calibrationChart(report, curves) {
  const traces = curves.map(
    ({ name, style, calibration: { Predicted: predicted, Actual: actual, Count: counts } }) => {
      const size = counts.map((count) => 5 + 16 * Math.sqrt(count / sum(counts)));
      const tip = (bin) => [
        `Predicted ${percent(predicted[bin])}, came true ${percent(actual[bin])}`,
        counted(counts[bin], "case"),
      ];
      return line(name, predicted, actual, { ...style, width: 1.5 }, tip, {
        mode: "lines+markers",
        marker: { size, opacity: 0.85 },
      });
    },
  );
  const column = comparedColumn(
    "Calibration error",
    (curve) => curve.calibrationError,
    decimal,
    curves,
  );
  const [name, figure] = leader(curves, column, true);
  const foot =
    "A model whose probabilities can be taken at face value follows the diagonal. Larger dots hold more cases.";
  return [
    answer(
      "The probabilities of ",
      name,
      curves.length > 1 ? " are the truest: they are off by " : " are off by ",
      figure,
      " on average.",
    ),
    curveChart(
      "Calibration",
      ["Predicted probability", "Share that came true"],
      [...traces, guide("Perfect calibration", [0, 1], [0, 1])],
      keyTable(report, "Distance from the diagonal", [column], curves, { foot }),
    ),
  ];
}
