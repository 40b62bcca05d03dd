// The cluster diagram.

function clusterDiagram(profiles) {
  const { groups, sizes, overlaps, descriptions } = profiles;
  const nodes = groups.map((name, at) => ({
    name,
    detail: `${counted(sizes[at + 1], "case")} · ${wholePercent(sizes[at + 1] / sizes[0])}`,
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
  const values = valueRows(profiles);
  const details = group();
  const drawn = graph("Cluster diagram", nodes, links, {
    measure: "Similarity",
    format: percent,
    isDirected: false,
    lengths,
    spacing: [220, 140],
    onSelect: describe,
  });

  function describe(at) {
    const traits = at === null ? [] : descriptions[at].split(" , ").filter(Boolean).slice(0, 6);
    show(
      details,
      traits.length > 0 &&
        card(
          `What sets ${groups[at]} apart`,
          h(
            "ul.path",
            traits.map((trait) => h("li", trait)),
          ),
        ),
    );
  }

  const shadings = [
    "Cases",
    ...values.map(({ attribute, value }) => condition(attribute.name, value)),
  ];
  const shade = choose("Shade by", shadings, (chosen) => {
    const row = values[chosen - 1];
    const shares = groups.map((_, at) =>
      row ? shareOf(profiles, row.attribute, row.at, at + 1) : sizes[at + 1] / sizes[0],
    );
    nodes.forEach((node, at) => (node.shade = shares[at] / most(shares)));
    drawn.redraw();
    return h(
      ".scale",
      "0%",
      h("span", { style: { background: `linear-gradient(to right, ${tint(0)}, ${tint(1)})` } }),
      wholePercent(most(shares)),
    );
  });
  const help =
    "Clusters are linked by how much their histograms overlap. Choose one to see what sets it apart.";
  return [shade, drawn.slider, split(drawn.stage, h(".side", details, drawn.table)), hint(help)];
}
