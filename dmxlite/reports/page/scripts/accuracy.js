// The accuracy page: which target, state and cases its charts are about.

const ANY_STATE = "Any (right predictions)";

/** Each of the report's models keeps one colour. Guessing is no model, and is grey. */
const colorOf = (report, { model }) =>
  model ? colorAt(names(report.models).indexOf(model)) : GREY;
const modelColumn = (report) =>
  textColumn("Model", (row) => row.name, { cell: (row) => keyed(colorOf(report, row), row.name) });

/** `draw(position)` is given the chosen set's position, which is the same in every leaderboard. */
function chooseCases({ sets }, draw) {
  return chooseNamed("Data set", sets, (set, position) => [
    set.isTraining && warning("The models learnt from these cases, so the scores flatter them."),
    draw(position),
  ]);
}

/** Only models that were scored on the same cases are drawn together, so `draw` gets one group. */
function chooseRivals(entries, draw) {
  const groups = [...new Set(entries.map((entry) => entry.group))]
    .sort((one, other) => one - other)
    .map((position) => entries.filter((entry) => entry.group === position));
  const labels = groups.map((rivals) => [...new Set(names(rivals))].join(", "));
  return choose("Models", labels, (chosen) => [
    groups.length > 1 &&
      hint(
        `Not drawn, since their cases or answers differ: ${labels.toSpliced(chosen, 1).join(", ")}.`,
      ),
    draw(groups[chosen]),
  ]);
}

/** What changes the meaning of every figure of these models. */
function scoringNotes(entries) {
  const weights = [...new Set(entries.map((entry) => entry.weight).filter(Boolean))];
  const unseen = entries.filter((entry) => entry.unseen);
  const rest = unseen.map((entry) => `${decimal(entry.unseen.lossOfRest)} for ${entry.name}`);
  return [
    weights.length > 0 && hint("Cases count by their weight, ", listed(weights), "."),
    unseen.length > 0 &&
      warning(
        `A state that training never met is the answer in ${counted(most(unseen.map((entry) => entry.unseen.cases)), "case")}. `,
        "A model gives it no chance, which swamps the log loss. On the other cases, that is ",
        listed(rest),
        ".",
      ),
  ];
}

function accuracyPage(report, leaderboards) {
  return chooseNamed("Target", leaderboards, (leaderboard) => {
    const withRivals = (draw) =>
      chooseCases(leaderboard, (position) => {
        const { entries, name } = leaderboard.sets[position];
        const scored = entries.filter((entry) => entry.cases > 0);
        if (!scored.length)
          return empty(`None of the ${name.toLowerCase()} has a value for ${leaderboard.name}.`);
        return chooseRivals(scored, (rivals) => [draw(rivals), scoringNotes(rivals)]);
      });
    if (leaderboard.kind === "number")
      return withRivals((rivals) => scatterPlot(report, leaderboard, rivals));
    return choose(
      "State",
      [...leaderboard.states, ANY_STATE],
      (state) =>
        withRivals((rivals) => tabs("Charts", stateCharts(report, leaderboard, state, rivals))),
      { initial: likelySought(leaderboard) },
    );
  });
}

/** Of two states, the one that says yes, or else the rarer. Of more, the first. */
function likelySought({ states, sets }) {
  if (states.length !== 2) return 0;
  const [first, second] = sets[0].entries[0].curves;
  return /^(0|n|no|false|missing)$/i.test(states[0]) || second.hits <= first.hits ? 1 : 0;
}

function stateCharts(report, leaderboard, state, entries) {
  const sought =
    state < leaderboard.states.length && condition(leaderboard.name, leaderboard.states[state]);
  const curves = entries.map((entry) => ({
    ...entry,
    ...entry.curves[state],
    style: { color: colorOf(report, entry) },
  }));
  const [{ hits, cases }] = curves;

  function whyNot(needsState, needsMisses) {
    if (!sought) return needsState && "Choose a state above to see this chart.";
    if (!hits) return `None of these cases has ${sought}, so there is nothing to find.`;
    return (
      needsMisses &&
      hits >= cases &&
      `All of these cases have ${sought}, so there are no others to rank them above.`
    );
  }

  const thresholdNote = () =>
    entries.some((entry) => entry.hadUnknowns) &&
    hint(
      "Some training cases had no target, so in a query compare a threshold with ",
      h("code", "PredictProbability(column, state, IF_KNOWN)"),
      ".",
    );
  const page = (name, draw, reason) => ({
    name,
    draw: () => (reason ? empty(reason) : [draw(report, curves, sought), thresholdNote()]),
  });
  return [
    page("Lift", liftChart, whyNot(false)),
    page("Profit", profitChart, whyNot(true)),
    page("ROC", rocChart, whyNot(true, true)),
    page("Precision and recall", precisionChart, whyNot(true)),
    page("Calibration", calibrationChart),
    { name: "Classification matrix", draw: () => matrices(entries) },
  ];
}
