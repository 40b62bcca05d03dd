// The profit chart, which follows the costs that the reader types.

const CAMPAIGN = {
  Population: 50000,
  "Fixed cost": 5000,
  "Cost per case": 3,
  "Revenue per hit": 15,
};

/** The curve at each whole percent and at its peak, which is exact whatever the costs. */
function profitCurve(
  { cases, share: reach, hits, lift, thresholds, peaks },
  [population, fixedCost, cost, revenue],
) {
  const point = (taken, found, threshold) => ({
    share: taken / cases,
    people: (population * reach * taken) / cases,
    profit: (population * reach * (found * revenue - taken * cost)) / cases - fixedCost,
    threshold: taken ? threshold : null,
  });
  const gains = peaks.taken.map((taken, step) => peaks.hits[step] * revenue - taken * cost);
  // Of sizes that tie but for rounding, the smallest, as in SystemGetProfitTable.
  const enough = most(gains) - 1e-14 * cases * (revenue + cost);
  const best = gains.findIndex((gain) => gain >= enough);
  const peak = point(peaks.taken[best], peaks.hits[best], peaks.thresholds[best]);
  const points = PERCENTS.map((share, step) =>
    point(share * cases, (lift[step] / 100) * hits, thresholds[step]),
  );
  return { peak, points: [...points, peak].sort((one, other) => one.share - other.share) };
}

function profitChart(report, curves) {
  const fields = Object.entries(CAMPAIGN).map(([label, initial]) =>
    numberField(label, { initial, min: 0 }),
  );
  const [lead, plot, key] = [group(), group(), group()];
  watch(fields, (...amounts) => {
    const wrong = wrongNumbers(fields, "a number from 0 up");
    const rows = wrong ? [] : curves.map((curve) => ({ ...curve, ...profitCurve(curve, amounts) }));
    const column = comparedColumn("Profit", (row) => row.peak.profit, number, rows);
    show(lead, wrong || profitAnswer(rows, column.format));
    show(
      plot,
      wrong
        ? empty("The chart returns once every box holds a number.")
        : profitPlot(rows, column.format),
    );
    show(
      key,
      !wrong &&
        keyTable(
          report,
          "At the peak",
          [column, takeColumn(), thresholdColumn((row) => row.peak.threshold)],
          rows,
        ),
    );
  });
  const [{ share }] = curves;
  const reach =
    share < 1 &&
    hint(`Only ${percent(share)} of the population passes the filter and can be taken.`);
  return [
    lead,
    split(card(null, plot, reach), h(".side.first", card(null, h(".pairs", fields)), key)),
  ];
}

function takeColumn() {
  const people = numberColumn("Take", (row) => row.peak.people, whole);
  return {
    ...people,
    cell: ({ peak }) => [whole(peak.people), h("small.below", percent(peak.share))],
    parts: [people, numberColumn("Share", (row) => row.peak.share, percent)],
  };
}

function profitAnswer(rows, money) {
  const best = rows[indexOfMost(rows.map((row) => row.peak.profit))];
  const { people, share, profit, threshold } = best.peak;
  if (!people)
    return answer(
      "At these costs ",
      strong("no size of campaign makes a profit"),
      ", and it is best to take nobody.",
    );
  const taking = [
    strong(whole(people)),
    ` cases (${percent(share)}) to which `,
    strong(best.name),
    " gives a probability of ",
    strong(thresholdText(best, threshold)),
    " or more",
  ];
  return profit > 0
    ? answer("Take the ", taking, ", for an estimated profit of ", strong(money(profit)), ".")
    : answer(
        "At these costs ",
        strong("no size of campaign makes a profit"),
        ". The least loss, ",
        strong(money(-profit)),
        ", comes from the ",
        taking,
        ".",
      );
}

function profitPlot(rows, money) {
  function trace(draw, row, points, style) {
    const tip = (step) => [
      `Profit ${money(points[step].profit)}`,
      `${counted(points[step].people, "case")} (${percent(points[step].share)})`,
      thresholdTip(row, points[step].threshold),
    ];
    return draw(
      row.name,
      points.map((point) => point.share),
      points.map((point) => point.profit),
      style,
      tip,
    );
  }
  const marker = { size: 11, line: { color: "white", width: 2 } };
  const traces = [
    ...rows.map((row) => trace(line, row, row.points, row.style)),
    ...rows.map((row) => trace(dots, row, [row.peak], { ...row.style, ...marker })),
  ];
  return chart("Profit chart", traces, {
    xaxis: axis("Population taken, the likeliest first", SHARE_AXIS),
    yaxis: axis("Profit"),
  });
}
