// Which inputs each model's score depends on.

const MOST_BARS = 20;

function importancePage(report) {
  return chooseNamed("Target", report.importance, (leaderboard) =>
    chooseNamed("Model", leaderboard.entries, (entry) => [
      leaderboard.isTraining &&
        warning("The model learnt from these cases, so it may lean on noise in them."),
      entry.inputs.length
        ? importanceChart(report, leaderboard, entry)
        : empty(`${entry.name} has no input to shuffle, too many, or no case to score.`),
      notes(entry.notes),
    ]),
  );
}

function importanceChart(report, leaderboard, entry) {
  const shown = entry.inputs.slice(0, MOST_BARS);
  const format = spanning([0, ...shown.map((input) => input.average)]);
  const bars = {
    type: "bar",
    orientation: "h",
    x: shown.map((input) => input.average),
    y: range(shown.length),
    marker: { color: colorOf(report, entry) },
    error_x: {
      type: "data",
      array: shown.map((input) => input.deviation),
      color: INK,
      thickness: 1.25,
      width: 4,
    },
    ...tooltips(entry.name, shown, (index) => [
      shown[index].attribute,
      `${format(shown[index].average)} ± ${format(shown[index].deviation)}`,
    ]),
  };
  const plot = chart("Importance of each input", [bars], {
    xaxis: axis(leaderboard.kind === "number" ? "Rise in RMSE" : "Rise in log loss"),
    yaxis: { ...rowAxis(shown.map((input) => input.attribute)), showgrid: false },
    bargap: 0.35,
    height: 100 + 26 * shown.length,
  });
  const columns = [
    textColumn("Input", (input) => input.attribute),
    numberColumn("Importance", (input) => input.average, format),
    numberColumn("Deviation", (input) => input.deviation, format),
  ];
  const needed = shown.filter((input) => input.average > input.deviation).slice(0, 3);
  const help = hint(
    `A bar is how much worse the model does on the ${leaderboard.set.toLowerCase()} once that input is shuffled among them: `,
    `the average of ${leaderboard.repeats} shuffles, with one deviation each way.`,
  );
  return [
    needed.length
      ? answer(
          `To predict ${leaderboard.name}, ${entry.name} relies most on `,
          listed(needed.map((input) => strong(input.attribute))),
          ".",
        )
      : answer(`No input clearly helps ${entry.name} to predict ${leaderboard.name}.`),
    split(
      card(null, plot, help),
      table("Importance", columns, entry.inputs, { pageSize: MOST_BARS }),
    ),
  ];
}
