// The first page: the models, ranked where they can be compared.

/** For each kind of leaderboard: what ranks it, and the measures shown. */
const RANKINGS = {
  states: {
    measure: "Log Score",
    help: "Ranked by log score, the mean log of the probability given to the actual state: the nearer 0, the better. Lift is its gain over guessing.",
    columns: [
      ["Log score", "Log Score", decimal],
      ["Lift", "Lift", decimal],
      ["Accuracy", "Accuracy", percent],
    ],
  },
  number: {
    measure: "Root Mean Square Error",
    help: "Ranked by root mean square error: the lower, the better.",
    columns: [
      ["RMSE", "Root Mean Square Error", number],
      ["Mean absolute error", "Mean Absolute Error", number],
      ["R²", "R Squared", decimal],
    ],
  },
  clusters: {
    measure: "Case Likelihood",
    help: "Ranked by case likelihood: the higher, the better the clusters explain a case. Without clusters it would be about 0.5.",
    columns: [["Case likelihood", "Case Likelihood", decimal]],
  },
};

function overviewPage(report, memory) {
  const [training, test, validation] = report.cases ?? [];
  const counts = [
    ["Models", report.models.length],
    ["Training cases", training],
    ["Test cases", test],
    ["Validation cases", validation],
  ];
  const rankings =
    report.accuracy.length > 0 &&
    chooseCases(report.accuracy[0], memory, (set) =>
      report.accuracy.map((leaderboard) =>
        rankingTable(report, leaderboard, leaderboard.sets[set].entries),
      ),
    );
  return [
    tiles(counts.filter(([, count]) => count).map(([name, count]) => [name, whole(count)])),
    report.split && hint(report.split),
    rankings,
    table(
      "Models",
      [
        modelColumn(report),
        textColumn("Algorithm", (model) => model.algorithm),
        textColumn("Predicts", (model) => model.predicts.join(", ")),
        numberColumn("Training cases", (model) => model.cases, whole, {
          cell: (model) =>
            model.cases === null
              ? "Not trained"
              : `${whole(model.cases)}${model.isFiltered ? " (filtered)" : ""}`,
        }),
      ],
      report.models.map((model) => ({ ...model, model: model.name })),
      { isBrief: true },
    ),
    notes(report.notices),
  ];
}

function rankingTable(report, { name, kind, isBinary }, entries) {
  const { help, columns } = RANKINGS[kind];
  const element = table(
    kind === "clusters" ? "Finding clusters" : `Predicting ${name}`,
    [
      numberColumn("Rank", (entry) => entry.rank, whole),
      modelColumn(report),
      ...columns.map(([title, measure, format]) =>
        numberColumn(title, (entry) => entry.measures[measure], format),
      ),
      ...(isBinary ? [numberColumn("AUC", (entry) => entry.curves[0].auc, decimal)] : []),
      numberColumn("Cases", (entry) => entry.cases, whole),
      ...(entries.length > 1
        ? [textColumn("Against the best", standing, { cell: standingCell })]
        : []),
    ],
    entries,
    { sortBy: 0, ascending: true, isBrief: true },
  );
  element.classList.add("ranking");
  element.append(hint(help));
  return element;
}

function standing({ rank, gap }) {
  if (!rank) return "Scored on other cases";
  if (rank === 1) return "Best";
  if (!gap || gap[1] === null) return "";
  return gap[1] > 0 || gap[2] < 0 ? "Behind" : "Too close to call";
}

function standingCell(entry) {
  const [, low, high] = entry.gap ?? [];
  const interval = Number.isFinite(low) && h("small", ` ${brief(low)} to ${brief(high)} (95%)`);
  return (
    standing(entry) && [
      h(entry.rank === 1 ? "span.chip.best" : "span.chip", standing(entry)),
      interval,
    ]
  );
}
