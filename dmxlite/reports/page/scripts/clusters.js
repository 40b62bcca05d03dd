// The cluster diagram.

const MOST_TRAITS = 6;

function clusterDiagram(profiles) {
  const { groups, sizes, overlaps, descriptions } = profiles;
  const shareOfCases = (cluster) => sizes[cluster + 1] / sizes[0];
  const nodes = groups.map((name, cluster) => ({
    name,
    detail: `${counted(sizes[cluster + 1], "case")} · ${wholePercent(shareOfCases(cluster))}`,
  }));
  const links = overlaps.flatMap((row, one) =>
    row.slice(0, one).map((overlap, other) => [other, one, overlap]),
  );
  const [low, high] = [least(links.map((link) => link[2])), most(links.map((link) => link[2]))];
  const lengths = links.map(([one, other, overlap]) => [
    one,
    other,
    0.9 + (Math.sqrt(groups.length) / 2) * ((high - overlap) / (high - low || 1)),
  ]);
  const traitsOf = (cluster) =>
    descriptions[cluster]
      .replace(/ <=(?=\S)/g, " ≤ ")
      .split(/ ,\s+/)
      .filter(Boolean)
      .slice(0, MOST_TRAITS);
  const details = group();
  const describe = (cluster) =>
    show(
      details,
      cluster !== null &&
        traitsOf(cluster).length > 0 &&
        card(`What sets ${groups[cluster]} apart`, bullets(traitsOf(cluster))),
    );
  const drawn = graph("Cluster diagram", nodes, links, {
    measure: "Similarity",
    format: percent,
    isDirected: false,
    lengths,
    spacing: [220, 140],
    onSelect: describe,
  });

  const values = valueRows(profiles).filter((row) => !isAbsence(row));
  const shade = selectField("Shade by", [
    "Cases",
    ...values.map(({ attribute, value }) => condition(attribute.name, value)),
  ]);
  const scale = following([shade], (chosen) => {
    const row = values[chosen - 1];
    const shares = groups.map((_, cluster) =>
      row ? shareOf(profiles, row, cluster + 1) : shareOfCases(cluster),
    );
    for (const [cluster, node] of nodes.entries()) node.shade = shares[cluster] / most(shares);
    drawn.redraw();
    return shadeScale("0%", `${row && isEstimate(row) ? "≈" : ""}${wholePercent(most(shares))}`);
  });
  const largest = indexOfMost(sizes.slice(1));
  const traits = traitsOf(largest).slice(0, 2);
  return [
    answer(
      [
        "The largest of ",
        counted(groups.length, "cluster"),
        " is ",
        strong(groups[largest]),
        `, with ${wholePercent(shareOfCases(largest))} of the cases.`,
      ],
      traits.length > 0 && [" It is set apart by ", listed(traits.map(strong)), "."],
    ),
    shade,
    scale,
    drawn.slider,
    split(drawn.stage, h(".side", details, drawn.table)),
    hint(
      "Clusters are linked by how much their histograms overlap. Choose one to see what sets it apart.",
    ),
  ];
}
