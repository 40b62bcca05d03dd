// Groups of cases side by side: a target's states, or clusters. Column 0 of a figure is all cases.

const ALL_CASES = "All cases";
const ESTIMATES =
  "A share marked ≈ is an estimate, from a normal curve with the cluster's mean and deviation. The true share of a skewed number may differ much.";

/** A row is one value of one attribute. */
const valueRows = ({ attributes }) =>
  attributes.flatMap((attribute) =>
    attribute.values.map((value, index) => ({ attribute, value, index })),
  );
const shareOf = ({ sizes }, { attribute, index }, column) =>
  attribute.counts[index][column] / sizes[column];
const isAbsence = ({ attribute, value }) => attribute.isItem && value === "Missing";
const isEstimate = ({ attribute, value }) => Boolean(attribute.means) && value !== "Missing";
const shareText = (row, share) => `${isEstimate(row) ? "≈" : ""}${percent(share)}`;
/** The shares of a sequence's states are among its steps. */
const unitOf = ({ attribute }) => (attribute.isSequence ? "steps" : "cases");
/** Only a target's profiles have a name. Their groups are its states. */
const groupTitle = ({ name }, own) => (name === undefined ? own : condition(name, own));
const usualGroup = ({ name, groups }) => (name === undefined ? 0 : usualState(groups));
const traitOf = ({ attribute, value }) => strong(condition(attribute.name, value));
/** An item is worth naming for being there, and only otherwise for being absent. */
const firstPresent = (rows) => rows.find((row) => !isAbsence(row)) ?? rows[0];

/** A table's options, which mark any estimates below it and in its copy. */
function markingEstimates(rows, foot = null) {
  if (!rows.some(isEstimate)) return { foot };
  const marks = textColumn("Estimate", (row) => (isEstimate(row) ? "Yes" : "No"));
  return { foot: [foot, ESTIMATES], context: [marks] };
}

/** An attribute's rows, but for an item's absence, which is what its other rows leave over. */
const presentRows = (attribute) =>
  valueRows({ attributes: [attribute] }).filter(
    (row) => !isAbsence(row) || attribute.values.length === 1,
  );

/** The rows of an attribute's commonest values, with a colour each. */
function coloredValues(attribute) {
  const overall = (row) => attribute.counts[row.index][0];
  const shown = presentRows(attribute)
    .sort((one, other) => overall(other) - overall(one))
    .slice(0, PALETTE.length)
    .sort((one, other) => one.index - other.index);
  const ranges = shown.filter(isEstimate).length;
  return shown.map((row, position) => ({
    ...row,
    color: isEstimate(row) ? rampColor(position, ranges) : stateColor(row.value, position),
  }));
}

/** The attributes' names. The first is the one whose histograms differ most from all cases'. */
function mostVaried(profiles) {
  const gap = (row, column) =>
    profiles.sizes[column] * Math.abs(shareOf(profiles, row, column) - shareOf(profiles, row, 0));
  const spread = (attribute) =>
    sum(
      valueRows({ attributes: [attribute] }).flatMap((row) =>
        profiles.groups.map((_, own) => gap(row, own + 1)),
      ),
    );
  return profiles.attributes
    .map((attribute) => [spread(attribute), attribute.name])
    .sort((one, other) => other[0] - one[0])
    .map(([, name]) => name);
}

function profileGrid(profiles, noun) {
  const { groups, sizes } = profiles;
  const attributes = profiles.attributes.map((attribute) => ({
    ...attribute,
    shown: coloredValues(attribute),
  }));
  const colorsOf = (shown) => shown.map((row) => row.color);

  function summary(attribute, column) {
    const { means, deviations, isDate } = attribute;
    if (means) return plusMinus(means[column], deviations[column], isDate);
    // A group's commonest value may be too rare overall to have a colour.
    const rows = presentRows(attribute);
    const commonest = rows[indexOfMost(rows.map((row) => shareOf(profiles, row, column)))];
    return `${commonest.value} (${wholePercent(shareOf(profiles, commonest, column))})`;
  }

  const histogram = ({ shown }, column) =>
    stack(
      shown.map((row) => shareOf(profiles, row, column)),
      shown.map((row) => (isEstimate(row) ? `${row.value} (estimate)` : row.value)),
      colorsOf(shown),
    );
  const columns = [
    textColumn("Attribute", (attribute) => attribute.name, {
      cell: ({ name, values, shown, isItem }) => [
        strong(name),
        !(isItem && shown.length === 1) &&
          legend(
            shown.map((row) => row.value),
            colorsOf(shown),
          ),
        shown.length + isItem < values.length && h("small", "Blank: all others"),
      ],
    }),
    ...[ALL_CASES, ...groups].map((name, column) =>
      textColumn(name, (attribute) => summary(attribute, column), {
        heading: [name, h("small", counted(sizes[column], "case"))],
        cell: (attribute) => [histogram(attribute, column), h("small", summary(attribute, column))],
      }),
    ),
  ];
  const foot = [
    "Under each histogram is its commonest value, or a number's mean and deviation. Point at one to see its shares.",
    attributes.some((attribute) => attribute.means) &&
      " The shares of a number's ranges are estimates, from a normal curve with that mean and deviation.",
  ];
  const grid = table("Profiles", columns, attributes, { foot });
  grid.classList.add("grid");
  const varied = mostVaried(profiles).slice(0, 3).map(strong);
  return [
    groups.length > 1
      ? answer(`The ${noun.toLowerCase()}s differ most in `, listed(varied), ".")
      : answer(`There is only one ${noun.toLowerCase()}.`),
    grid,
  ];
}

function characteristics(profiles, noun) {
  const options = [ALL_CASES, ...profiles.groups];
  const hasItems = profiles.attributes.some((attribute) => attribute.isItem);

  function list(column, withAbsences) {
    const share = (row) => shareOf(profiles, row, column);
    const overall = (row) => shareOf(profiles, row, 0);
    const rows = valueRows(profiles).filter(
      (row) => share(row) > 0 && (withAbsences || !isAbsence(row)),
    );
    if (!rows.length) return empty("These cases have none of the items.");
    const excess = (row) => share(row) - (column ? overall(row) : 0);
    const top = firstPresent(rows.toSorted((one, other) => excess(other) - excess(one)));
    const columns = [
      valueColumn(
        (row) => row.attribute.name,
        (row) => row.value,
      ),
      {
        ...shareColumn("Share", share),
        cell: (row) => bar(share(row), shareText(row, share(row))),
      },
      numberColumn("Share overall", overall, percent, {
        cell: (row) => shareText(row, overall(row)),
      }),
    ];
    return [
      column
        ? answer(
            `What most marks ${groupTitle(profiles, options[column])} is `,
            traitOf(top),
            `: ${shareText(top, share(top))} of its ${unitOf(top)}, against ${shareText(top, overall(top))} of all.`,
          )
        : answer(
            "The commonest value is ",
            traitOf(top),
            `, in ${shareText(top, share(top))} of the ${unitOf(top)}.`,
          ),
      table("Characteristics", columns, rows, { sortBy: "Share", ...markingEstimates(rows) }),
    ];
  }

  const [chosen, absences] = [
    selectField(noun, options, { initial: 1 + usualGroup(profiles) }),
    checkbox("Absent items too", false),
  ];
  return [chosen, hasItems && absences, following([chosen, absences], list)];
}

function discrimination(profiles, noun) {
  const { groups } = profiles;
  if (groups.length < 2) return empty(`There is no other ${noun.toLowerCase()} to compare with.`);
  function against(one) {
    const others = range(groups.length).toSpliced(one, 1);
    const labels = ["All others", ...others.map((other) => groups[other])];
    const drawn = (chosen) => contrast(profiles, one, others[chosen - 1], labels[chosen]);
    return choose("Compared with", labels, drawn, { initial: groups.length === 2 ? 1 : 0 });
  }
  return choose(noun, groups, against, { initial: usualGroup(profiles) });
}

/** The file has each pair once, with the lower first. With no `other`, the rest stand together. */
function contrast(profiles, one, other, right) {
  const { groups, contrasts, attributes } = profiles;
  const [left, isTurned] = [groups[one], other < one];
  const { rows: figures, total } =
    contrasts[other === undefined ? one : `${Math.min(one, other)} ${Math.max(one, other)}`];
  const rows = figures.map(([name, value, score, ...shares]) => ({
    attribute: attributes.find((attribute) => attribute.name === name) ?? { name },
    value,
    score: isTurned ? -score : score,
    shares: isTurned ? shares.toReversed() : shares,
  }));
  if (!rows.length) return empty(`No value tells ${left} from ${right} by more than chance would.`);
  const shareIn = (name, side) =>
    numberColumn(`In ${name}`, (row) => row.shares[side], percent, {
      cell: (row) => shareText(row, row.shares[side]),
    });
  const columns = [
    valueColumn(
      (row) => row.attribute.name,
      (row) => row.value,
    ),
    scoreColumn(`Favours ${left}`, `Favours ${right}`),
    shareIn(left, 0),
    shareIn(right, 1),
  ];
  const foot = [
    "A bar's length is the evidence that the value tells the two apart, with the strongest as 100. ",
    total > rows.length && `These are the strongest ${rows.length} of ${whole(total)}. `,
  ];
  const top = firstPresent(rows);
  const rival = other === undefined ? "the rest" : groupTitle(profiles, right);
  return [
    answer(
      traitOf(top),
      ` tells them apart best: ${shareText(top, top.shares[0])} of the ${unitOf(top)} of ${groupTitle(profiles, left)} have it, against ${shareText(top, top.shares[1])} for ${rival}.`,
    ),
    table("Discrimination", columns, rows, markingEstimates(rows, foot)),
  ];
}

/** For rows with a `score` from 100, which favours the left, to -100. */
const scoreColumn = (left, right) =>
  numberColumn("Score", (row) => row.score, number, {
    isWide: true,
    heading: sidesTitle(left, right),
    cell: (row) => twoSidedBar(row.score / 100, whole(Math.abs(row.score))),
  });
