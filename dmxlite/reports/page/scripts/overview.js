// The first page: the leaderboards, how the cases were split, and the models.

/** The title and format of each figure, by its name in the leaderboard procedures. */
const FIGURES = {
  LogLoss: ["Log loss", decimal],
  Accuracy: ["Accuracy", percent],
  AUC: ["AUC", decimal],
  RMSE: ["RMSE", number],
  MAE: ["MAE", number],
  RSquared: ["R²", decimal],
  NDCG: ["NDCG", decimal],
  HitRate: ["Hit rate", percent],
  MRR: ["MRR", decimal],
  "Case Likelihood": ["Case likelihood", decimal],
};

/** For each kind of leaderboard: its title, what its models do, and the figure that ranks them. */
const RANKINGS = {
  states: ({ name }) => ({
    title: `Predicting ${name}`,
    task: `predicts ${name}`,
    figure: "a log loss",
    help: "Ranked by log loss, which is the log score without its minus sign: the lower, the better the probabilities.",
  }),
  number: ({ name, isDate }) => ({
    title: `Predicting ${name}`,
    task: `predicts ${name}`,
    figure: isDate ? "an error (RMSE, in days)" : "an error (RMSE)",
    help: "Ranked by root mean square error: the lower, the better. MAE is the mean absolute error.",
  }),
  baskets: ({ name }, { recommended, leftOut }) => ({
    title: `Recommending ${name}`,
    task: `recommends ${name}`,
    figure: "an NDCG",
    help: [
      `Each item of a basket is hidden in turn. The hit rate is how often it is among ${recommended} recommendations, and NDCG and MRR also reward a high place.`,
      leftOut > 0 &&
        ` These are estimates from a random sample, without ${counted(leftOut, "basket")}.`,
    ],
  }),
  clusters: () => ({
    title: "Finding clusters",
    task: "finds clusters",
    figure: "a case likelihood",
    help: "Ranked by case likelihood: the higher, the better the clusters explain a case. Without clusters it would be about a half.",
  }),
};

const SPLIT_TITLES = {
  RANDOM: "Split at random",
  GROUP: "Split by group",
  ORDER: "Split in time order",
};

function overviewPage(report) {
  const { accuracy, models } = report;
  const rankings = accuracy.length
    ? chooseCases(accuracy[0], (set) =>
        accuracy.map((leaderboard) => ranking(report, leaderboard, leaderboard.sets[set])),
      )
    : answer(
        "No model is ranked here, since none has a target and cases to score it on. Each model's page shows what it learnt.",
      );
  const columns = [
    modelColumn(report),
    textColumn("Algorithm", (model) => model.algorithm),
    textColumn("Predicts", (model) => model.predicts.join(", ")),
    numberColumn("Training cases", (model) => model.cases, whole, {
      cell: ({ cases, isFiltered }) =>
        cases === null ? "Not trained" : `${whole(cases)}${isFiltered ? " (filtered)" : ""}`,
    }),
  ];
  return [
    rankings,
    report.cases && splitCard(report),
    table(
      "Models",
      columns,
      models.map((model) => ({ ...model, model: model.name })),
    ),
    notes(report.notices),
  ];
}

function splitCard({ cases, split: sentence, splitKind }) {
  if (cases[0] === sum(cases))
    return card(
      "No cases are held out",
      h("p", `All ${counted(cases[0], "case")} are for training.`),
    );
  const parts = ["Training", "Test", "Validation"]
    .map((name, index) => ({
      name: `${name}: ${counted(cases[index], "case")}`,
      share: cases[index] / sum(cases),
      color: rampColor(2 - index, 3),
    }))
    .filter((part) => part.share > 0);
  const [labels, colors] = [names(parts), parts.map((part) => part.color)];
  return card(
    SPLIT_TITLES[splitKind],
    h("p", sentence),
    stack(
      parts.map((part) => part.share),
      labels,
      colors,
    ),
    legend(labels, colors),
  );
}

function ranking(report, leaderboard, set) {
  const { standings, entries = [] } = set;
  const about = RANKINGS[leaderboard.kind](leaderboard, set);
  const figures = Object.keys(standings[0].figures).map((name) =>
    comparedColumn(FIGURES[name][0], (row) => row.figures[name], FIGURES[name][1], standings),
  );
  const model = modelColumn(report);
  const columns = [
    {
      ...model,
      cell: (row) =>
        h("span.ranked", h("small", row.rank ? whole(row.rank) : "–"), model.cell(row)),
      parts: [numberColumn("Rank", (row) => row.rank, whole), model],
    },
    ...figures,
    numberColumn("Cases", (row) => row.cases, whole),
    ...(standings.length > 1 ? [standingColumn(figures[0].format)] : []),
  ];
  const element = table(about.title, columns, standings, {
    foot: [
      about.help,
      standings.some((row) => row.gap.lower !== null) &&
        " A range is the 95% interval of the gap to the best.",
    ],
  });
  element.classList.add("ranking");
  return [
    rankingAnswer(about, standings, figures[0], set.name.toLowerCase()),
    element,
    scoringNotes(entries),
  ];
}

function rankingAnswer({ task, figure }, standings, column, cases) {
  const ranked = standings.filter((row) => row.rank);
  const [best, ...others] = ranked.filter((row) => row.model);
  const guess = ranked.find((row) => !row.model);
  if (!best)
    return answer(
      `None of the ${cases} could be scored, so there is no telling which model ${task} best.`,
    );
  const guessing = guess && (guess.name === "Guessing" ? "guessing" : "the best sellers");
  if (guess?.rank === 1)
    return answer(
      strong(`No model ${task} better than ${guessing}`),
      ` on the ${cases}, going by ${column.name.replace("Log", "log")}.`,
    );
  const close = others.filter((row) => row.gap.lower !== null && row.gap.lower <= 0);
  return answer(
    [
      strong(best.name),
      ` ${task}${others.length ? " best" : ""} on the ${cases}, with ${figure} of `,
      strong(textOf(column, best)),
    ],
    guess && ` against ${textOf(column, guess)} for ${guessing}`,
    best.beatsGuessing === false ? ", but that lead could be chance." : ".",
    close.length > 0 && [" Against ", listed(names(close)), " it is too close to call."],
  );
}

function standing({ rank, cases, gap }) {
  if (!rank) return cases ? "Scored on other cases" : "No case to score";
  if (rank === 1) return "Best";
  if (gap.lower === null) return "";
  if (!gap.lower && !gap.upper) return "The same";
  return gap.lower > 0 ? "Behind" : "Too close to call";
}

function standingColumn(format) {
  const verdict = textColumn("Against the best", standing);
  const beats = (row) => ({ true: "Yes", false: "No" })[row.beatsGuessing] ?? "";
  return {
    ...verdict,
    help: "How far behind the best it is in the first figure, with the 95% interval",
    cell: (row) => [
      standing(row) && h(row.rank === 1 ? "span.chip.best" : "span.chip", standing(row)),
      Boolean(row.gap.lower || row.gap.upper) &&
        h("small", ` ${format(row.gap.lower)} to ${format(row.gap.upper)}`),
    ],
    parts: [
      verdict,
      numberColumn("Gap", (row) => row.gap.size),
      numberColumn("Gap from (95%)", (row) => row.gap.lower),
      numberColumn("Gap to (95%)", (row) => row.gap.upper),
      textColumn("Beats guessing", beats),
    ],
  };
}
