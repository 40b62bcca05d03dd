// An anomaly model's scores on its training cases, and what makes the oddest cases odd.

// As a share of a case's score.
const LEAST_REASON = 0.01;

function anomalyViewer({ cases, median, histogram, cutOffs, inputs, oddest }) {
  if (!cases)
    return empty(
      "The structure no longer holds the cases that this model learnt from, so there are none to score.",
    );
  const odd = sum(histogram.slice(histogram.length / 2));
  const bins = histogram.map((count, bin) => ({
    count,
    low: bin / histogram.length,
    high: (bin + 1) / histogram.length,
  }));
  // Odd cases are few, so bars in proportion would hide them.
  const height = (bin) => Math.log1p(bin.count) / Math.log1p(most(histogram));
  const columns = bins.map((bin) =>
    h(
      "span",
      { title: `${number(bin.low)} to ${number(bin.high)}: ${counted(bin.count, "case")}` },
      h("small", bin.count > 0 && whole(bin.count)),
      h("i", {
        style: { height: widthOf(0.88 * height(bin)), background: colorAt(bin.low < 0.5 ? 0 : 5) },
      }),
    ),
  );
  const cutOffColumns = [
    numberColumn("Score from", (row) => row[0], number, { cell: (row) => cutOff(row[0], row[2]) }),
    numberColumn("Cases", (row) => row[1], whole),
    numberColumn("Share", (row) => row[1] / cases, percent),
  ];
  const reasons = (row) =>
    row.reasons
      .filter(([, part]) => part >= LEAST_REASON * row.score)
      .map(([name, part]) => `${name} ${wholePercent(part / row.score)}`);
  const caseColumns = [
    comparedColumn("Score", (row) => row.score, decimal, oddest.slice(0, 10)),
    textColumn("Made odd by", (row) => reasons(row).join(", "), {
      cell: (row) => chips(reasons(row)),
      items: (row) => row.reasons.map(([name]) => name),
    }),
  ];
  const inputColumns = [
    textColumn("Input", (row) => row[0]),
    shareColumn("Share", (row) => row[1], percent, inputs[0]?.[1]),
  ];
  return [
    answer(
      [
        strong(odd ? whole(odd) : "None"),
        ` of ${counted(cases, "training case")} score ${number(0.5)} or more, where a typical case scores ${decimal(median)}.`,
      ],
      inputs.length > 0 && [
        ` The oddest ${oddest.length} stand out most by `,
        listed(inputs.slice(0, 2).map(([name]) => strong(name))),
        ".",
      ],
    ),
    split(
      card(
        "Cases by score",
        h(".columns", { role: "img", "aria-label": "Cases by score" }, columns),
        h(
          ".ends",
          [0, 0.5, 1].map((score) => h("small", number(score))),
        ),
        hint("Heights are on a log scale. A score is not a probability."),
      ),
      table("Cut-offs", cutOffColumns, cutOffs, {
        foot: "How many cases there are to review, from each score up.",
      }),
    ),
    split(
      table("The oddest cases", caseColumns, oddest, {
        pageSize: 10,
        foot: [
          "A report holds no case's key. To find these, order a prediction join by ",
          h("code", "PredictAnomaly() DESC"),
          ".",
        ],
      }),
      table("What makes them odd", inputColumns, inputs, { pageSize: 10 }),
    ),
  ];
}
