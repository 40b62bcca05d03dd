// Which inputs each model's score depends on.

const MOST_BARS = 20;

function importancePage(report, memory) {
  return chooseNamed(
    "Target",
    report.importance,
    (leaderboard) =>
      chooseNamed("Model", leaderboard.entries, (entry) => [
        leaderboard.isTraining &&
          h("p.warning", "The model learnt from these cases, so it may lean on noise in them."),
        entry.inputs.length
          ? importanceChart(report, leaderboard, entry)
          : empty("There is no input to chart, or no case to score."),
        notes(entry.notes),
      ]),
    { memory },
  );
}

function importanceChart(report, leaderboard, entry) {
  const shown = entry.inputs.slice(0, MOST_BARS);
  const deviations = shown.map((input) => input.deviation);
  const bars = {
    type: "bar",
    orientation: "h",
    x: shown.map((input) => input.average),
    y: range(shown.length),
    customdata: shown.map((input) => [inert(input.attribute), input.deviation]),
    marker: { color: colorAt(positionOf(report, entry)) },
    error_x: { type: "data", array: deviations, color: INK, thickness: 1.25, width: 4 },
    hovertemplate: "<b>%{customdata[0]}</b><br>%{x:,.4~r} ± %{customdata[1]:,.2~r}<extra></extra>",
  };
  const change =
    leaderboard.kind === "number" ? "Rise in root mean square error" : "Fall in log score";
  const plot = chart("Importance of each input", [bars], {
    xaxis: axis(change),
    yaxis: axis("", {
      tickvals: range(shown.length),
      ticktext: shown.map((input) => inert(input.attribute)),
      range: [shown.length - 0.5, -0.5],
      zeroline: false,
      showgrid: false,
      ticklabelstandoff: 8,
    }),
    bargap: 0.35,
  });
  plot.style.height = `${100 + 30 * shown.length}px`;
  const columns = [
    textColumn("Input", (input) => input.attribute),
    numberColumn("Importance", (input) => input.average),
    numberColumn("Deviation", (input) => input.deviation),
  ];
  return [
    card(
      null,
      plot,
      hint(
        `A bar is how much worse the model does on the ${leaderboard.set.toLowerCase()} once that input is shuffled among them: `,
        `the average of ${leaderboard.repeats} shuffles, with one deviation each way.`,
        entry.inputs.length > MOST_BARS && " The table has the other inputs too.",
      ),
    ),
    table("Importance", columns, entry.inputs),
  ];
}
