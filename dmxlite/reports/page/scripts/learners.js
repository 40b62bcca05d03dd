// How a blend, a forest or boosted trees learnt each target.

function learnerViewer({ targets }) {
  return chooseNamed("Target", targets, ({ name, about, isNumber, inputs, members }) => {
    const used = members
      .filter((member) => member.weight > 0)
      .sort((one, other) => other.weight - one.weight);
    const parts = used.map((member) => [
      strong(member.name.toLowerCase()),
      used.length > 1 && ` (${wholePercent(member.weight)})`,
    ]);
    const lead = members.length
      ? [
          `${name} is predicted by `,
          used.length > 1 && "a blend of ",
          used.length
            ? listed(parts)
            : [strong("guessing"), ", since no learner did clearly better"],
          ".",
        ]
      : [`${name} is predicted by `, strong(about), "."];
    const memberColumns = [
      textColumn("Learner", (member) => member.name),
      shareColumn("Weight", (member) => member.weight),
      comparedColumn(isNumber ? "RMSE" : "Log loss", (member) => member.score, number, members),
      textColumn("Size", (member) => member.about.replace(/^[^;]*; /, "")),
    ];
    const inputColumns = [
      textColumn("Input", (input) => input.name),
      shareColumn(
        "Share of use",
        (input) => input.score,
        percent,
        most(inputs.map((input) => input.score)),
      ),
      textColumn("Use", (input) => input.about),
    ];
    return [
      answer(lead),
      members.length > 0 &&
        table("Learners tried", memberColumns, members, {
          foot: `Together: ${about.replace(/^[^;]*; /, "")}.`,
        }),
      inputs.length > 0 && table("Inputs", inputColumns, inputs, { sortBy: "Share of use" }),
    ];
  });
}
