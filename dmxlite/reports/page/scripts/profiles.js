// Groups of cases side by side: a target's states, or clusters. Column 0 of a figure is all cases.

const ALL_CASES = "All cases";

const shareOf = (profiles, attribute, value, column) =>
  attribute.counts[value][column] / profiles.sizes[column];
const valueRows = ({ attributes }) =>
  attributes.flatMap((attribute) =>
    attribute.values.map((value, at) => ({ attribute, value, at })),
  );

/** An attribute's commonest values, as many as there are colours for, with a colour each. */
function coloredValues({ values, counts, means }) {
  const commonest = range(values.length)
    .sort((one, other) => counts[other][0] - counts[one][0])
    .slice(0, PALETTE.length);
  const shown = commonest.sort((one, other) => one - other);
  const labels = shown.map((at) => values[at]);
  const ranges = labels.filter((label) => label !== "Missing").length;
  return {
    shown,
    labels,
    colors: labels.map((label, at) =>
      means && at < ranges ? rampColor(at, ranges) : stateColor(label, at),
    ),
  };
}

function profileGrid(profiles) {
  const { groups, sizes } = profiles;
  const attributes = profiles.attributes.map((attribute) => ({
    ...attribute,
    ...coloredValues(attribute),
  }));
  const summary = (attribute, column) => {
    if (attribute.dates) return attribute.dates[column];
    if (attribute.means)
      return `${number(attribute.means[column])} ± ${number(attribute.deviations[column])}`;
    const commonest = indexOfMost(attribute.counts.map((counts) => counts[column]));
    return `${attribute.values[commonest]} (${wholePercent(shareOf(profiles, attribute, commonest, column))})`;
  };
  const histogram = (attribute, column) =>
    stack(
      attribute.shown.map((at) => shareOf(profiles, attribute, at, column)),
      attribute.labels,
      attribute.colors,
    );
  const columns = [
    textColumn("Attribute", (attribute) => attribute.name, {
      cell: ({ name, values, labels, colors }) => [
        h("b", name),
        legend(labels, colors),
        labels.length < values.length && h("small", "Blank: all others"),
      ],
    }),
    ...[ALL_CASES, ...groups].map((name, column) =>
      textColumn(name, (attribute) => summary(attribute, column), {
        heading: [name, h("small", counted(sizes[column], "case"))],
        cell: (attribute) => [histogram(attribute, column), h("small", summary(attribute, column))],
      }),
    ),
  ];
  const grid = table("Profiles", columns, attributes);
  grid.classList.add("grid");
  return [
    grid,
    hint(
      "Under each histogram is its commonest value, or a number's mean and deviation. Point at one to see all its shares.",
    ),
  ];
}

function characteristics(profiles, noun, memory) {
  return choose(
    noun,
    [ALL_CASES, ...profiles.groups],
    (column) => {
      const share = (row, of = column) => shareOf(profiles, row.attribute, row.at, of);
      return table(
        "Characteristics",
        [
          textColumn("Attribute", (row) => row.attribute.name),
          textColumn("Value", (row) => row.value),
          numberColumn("Share", share, percent, {
            isWide: true,
            cell: (row) => bar(share(row), percent(share(row))),
          }),
          numberColumn("Share overall", (row) => share(row, 0), percent),
        ],
        valueRows(profiles).filter((row) => share(row) > 0),
        { sortBy: 2 },
      );
    },
    { initial: Math.min(1, profiles.groups.length), memory },
  );
}

function discrimination({ groups, contrasts }, noun, memory) {
  if (groups.length < 2) return empty(`There is no other ${noun.toLowerCase()} to compare with.`);
  return choose(
    noun,
    groups,
    (one) => {
      const others = range(groups.length).filter((at) => at !== one);
      const labels = ["All others", ...others.map((at) => groups[at])];
      return choose(
        "Compared with",
        labels,
        (chosen) => {
          const other = others[chosen - 1];
          const { rows, total } =
            contrasts[other === undefined ? one : [one, other].sort((a, b) => a - b).join(" ")];
          const facing =
            other < one
              ? rows.map(([name, value, score, first, second]) => [
                  name,
                  value,
                  -score,
                  second,
                  first,
                ])
              : rows;
          return [
            contrastTable(facing, groups[one], labels[chosen]),
            hint(
              "A bar's length is the evidence that the value tells the two apart, with the strongest as 100.",
              total > rows.length && ` These are the strongest ${rows.length} of ${whole(total)}.`,
            ),
          ];
        },
        { initial: groups.length === 2 ? 1 : 0, memory },
      );
    },
    { memory },
  );
}

function contrastTable(rows, left, right) {
  return table(
    "Discrimination",
    [
      textColumn("Attribute", (row) => row[0]),
      textColumn("Value", (row) => row[1]),
      numberColumn("Score", (row) => row[2], number, {
        isWide: true,
        heading: sidesTitle(`Favours ${left}`, `Favours ${right}`),
        cell: (row) => twoSidedBar(row[2] / 100, whole(Math.abs(row[2]))),
      }),
      numberColumn(`In ${left}`, (row) => row[3], percent),
      numberColumn(`In ${right}`, (row) => row[4], percent),
    ],
    rows,
  );
}
