// Lift, ROC, precision and recall, and calibration.

const SHARE_AXIS = { range: [-0.01, 1.01], tickformat: ".0%", zeroline: false };
const PERCENTS = Array.from({ length: 101 }, (_, percentile) => percentile / 100);
const keyTable = (report, title, columns, rows) =>
  table(title, [modelColumn(report), ...columns], rows, { isBrief: true });

function liftChart(report, curves, sought, memory) {
  const found = (curve, percentile) => (curve.lift[percentile] ?? NaN) / 100;
  const ideals = new Set(curves.map((curve) => (sought ? curve.hits / curve.cases : 1)));
  const traces = [
    ...[...ideals].map((share) => guide("Ideal", [0, share, 1], [0, 1, 1], "dash")),
    ...[...new Set(curves.map((curve) => curve.randomEnd))].map((end) =>
      guide("Random", [0, 1], [0, end / 100], "dot"),
    ),
    ...curves.map((curve) =>
      line(
        curve.name,
        PERCENTS,
        range(101).map((at) => found(curve, at)),
        curve.style,
        "%{y:.1%} in the first %{x:.0%}<br>Threshold %{customdata:.4f}",
        { customdata: curve.thresholds },
      ),
    ),
  ];
  const [plot, key] = [chart("Lift chart"), group()];
  const yTitle = sought ? `${sought} found` : "Cases taken and predicted rightly";
  const control = slider(
    "Cases taken",
    { min: 1, max: 100, value: memory.get("taken") ?? 30, describe: (at) => `${at}%` },
    (at) => {
      memory.set("taken", at);
      plot.draw(traces, {
        xaxis: axis("Cases taken, the likeliest first", SHARE_AXIS),
        yaxis: axis(yTitle, SHARE_AXIS),
        shapes: [verticalRule(at / 100)],
      });
      show(
        key,
        keyTable(
          report,
          `In the first ${at}%`,
          [
            numberColumn("Score", (curve) => curve.score, decimal, {
              help: "The area under the curve, as a share of the ideal one's",
            }),
            numberColumn(sought ? "Found" : "Right", (curve) => found(curve, at), percent),
            numberColumn("Threshold", (curve) => curve.thresholds[at], threshold),
          ],
          curves,
        ),
      );
    },
  );
  return split(
    card(null, plot, guideLegend(["Ideal model", "dashed"], ["Random guess", "dotted"])),
    h(".side", card(null, control), key),
  );
}

function curveChart(label, [xTitle, yTitle], traces, guideName, key, help) {
  const plot = chart(label, traces, {
    xaxis: axis(xTitle, SHARE_AXIS),
    yaxis: axis(yTitle, SHARE_AXIS),
  });
  return split(card(null, plot, guideLegend([guideName, "dotted"])), h(".side", key, hint(help)));
}

function rocChart(report, curves) {
  const hover = "%{y:.1%} found, %{x:.1%} false alarms<br>Threshold %{customdata:.4f}";
  const traces = curves.map(({ name, style, roc }) =>
    line(name, roc.FalsePositiveRate, roc.TruePositiveRate, style, hover, {
      customdata: roc.Threshold,
    }),
  );
  return curveChart(
    "ROC curves",
    ["False positive rate", "True positive rate"],
    [guide("Random", [0, 1], [0, 1], "dot"), ...traces],
    "Random guess",
    keyTable(
      report,
      "Area under the curve",
      [numberColumn("AUC", (curve) => curve.auc, decimal)],
      curves,
    ),
    "AUC is the chance that a case with the state is ranked above one without it.",
  );
}

function precisionChart(report, curves) {
  const hover = "Precision %{y:.1%} at recall %{x:.1%}<br>Threshold %{customdata:.4f}";
  const traces = curves.map(({ name, style, precisionRecall: points }) =>
    line(name, points.Recall, points.Precision, { ...style, shape: "vh" }, hover, {
      customdata: points.Threshold,
    }),
  );
  const guides = [...new Set(curves.map((curve) => curve.hits / curve.cases))].map((share) =>
    guide("Random", [0, 1], [share, share], "dot"),
  );
  return curveChart(
    "Precision and recall",
    ["Recall", "Precision"],
    [...guides, ...traces],
    "Random guess",
    keyTable(
      report,
      "Over all thresholds",
      [numberColumn("Average precision", (curve) => curve.averagePrecision, decimal)],
      curves,
    ),
    "Precision is the share of the cases taken that have the state. Recall is the share of those with the state that are taken.",
  );
}

function calibrationChart(report, curves) {
  const hover = "Predicted %{x:.1%}, came true %{y:.1%}<br>%{customdata:,} cases";
  const traces = curves.map(({ name, style, cases, calibration: bins }) =>
    line(name, bins.Predicted, bins.Actual, { ...style, width: 1.5 }, hover, {
      mode: "lines+markers",
      customdata: bins.Count,
      marker: { size: bins.Count.map((count) => 5 + 16 * Math.sqrt(count / cases)), opacity: 0.85 },
    }),
  );
  return curveChart(
    "Calibration",
    ["Predicted probability", "Share that came true"],
    [guide("Ideal", [0, 1], [0, 1], "dot"), ...traces],
    "Perfect calibration",
    keyTable(
      report,
      "Distance from the diagonal",
      [numberColumn("Calibration error", (curve) => curve.calibrationError, decimal)],
      curves,
    ),
    "A model whose probabilities can be taken at face value follows the diagonal. Larger dots hold more cases.",
  );
}
