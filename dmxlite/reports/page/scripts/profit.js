// The profit chart, which follows the costs that the reader types.

const CAMPAIGN = [
  ["Population", 50000],
  ["Fixed cost", 5000],
  ["Cost per case", 3],
  ["Revenue per hit", 15],
];

/** The curve at each whole percent and at its peak, which is exact whatever the costs. */
function profitCurve(
  { cases, share: reach, hits, lift, thresholds, peaks: [taken, found, cutOffs] },
  [population, fixedCost, cost, revenue],
) {
  const profitOf = (takenCases, foundCases) =>
    (population * reach * (foundCases * revenue - takenCases * cost)) / cases - fixedCost;
  const best = indexOfMost(taken.map((count, at) => found[at] * revenue - count * cost));
  const peak = {
    share: taken[best] / cases,
    profit: profitOf(taken[best], found[best]),
    threshold: cutOffs[best],
  };
  const points = PERCENTS.map((share, at) => ({
    share,
    profit: profitOf(share * cases, (lift[at] / 100) * hits),
    threshold: thresholds[at],
  }));
  return { peak, points: [...points, peak].sort((one, other) => one.share - other.share) };
}

function profitChart(report, curves, memory) {
  const inputs = CAMPAIGN.map(([label, initial]) => memory.get(label) ?? initial);
  const [plot, verdict] = [chart("Profit chart"), h("p.verdict", { role: "status" })];
  const key = keyTable(
    report,
    "At the peak",
    [
      numberColumn("Profit", (row) => row.peak.profit),
      numberColumn("Take", (row) => row.peak.share, percent),
      numberColumn("Threshold", (row) => row.peak.threshold, threshold),
    ],
    [],
  );

  function update() {
    if (!inputs.every((value) => value >= 0 && value <= 1e100))
      return show(verdict, "Each of the four needs a number from 0 up.");
    const rows = curves.map((curve) => ({ ...curve, ...profitCurve(curve, inputs) }));
    const hover = "Profit %{y:,.0f} from the first %{x:.1%}<br>Threshold %{customdata:.4f}";
    const trace = ({ name, style }, points, more) =>
      line(
        name,
        points.map((point) => point.share),
        points.map((point) => point.profit),
        style,
        hover,
        { customdata: points.map((point) => point.threshold), ...more },
      );
    const dot = (row) =>
      trace(row, [row.peak], {
        mode: "markers",
        marker: { color: row.style.color, size: 11, line: { color: "white", width: 2 } },
      });
    plot.draw([...rows.map((row) => trace(row, row.points)), ...rows.map(dot)], {
      xaxis: axis("Population taken, the likeliest first", SHARE_AXIS),
      yaxis: axis("Profit"),
    });
    key.setRows(rows);
    const { name, peak } = rows[indexOfMost(rows.map((row) => row.peak.profit))];
    show(
      verdict,
      peak.share
        ? [
            curves[0].group === 0 && "Best: ",
            h("b", name),
            ", taking probabilities of ",
            h("b", threshold(peak.threshold)),
            " and up, for a profit of ",
            h("b", number(peak.profit)),
            ".",
          ]
        : "At these costs it is best to take nobody.",
    );
  }

  const fields = CAMPAIGN.map(([label], at) =>
    numberField(
      label,
      inputs[at],
      (value) => {
        inputs[at] = value;
        if (!Number.isNaN(value)) memory.set(label, value);
        update();
      },
      0,
    ),
  );
  update();
  const [{ share }] = curves;
  const reach =
    share < 1 && hint(`Only ${percent(share)} of the population passes the filter and can be taken.`);
  return split(card(null, verdict, plot, reach), h(".side", card(null, h(".pairs", fields)), key));
}
