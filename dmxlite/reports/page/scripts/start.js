// The pages of a report, and the tabs of each model.

const groupTabs = (within) => [
  ["Profiles", (view, memory) => within(view, memory, profileGrid)],
  ["Characteristics", (view, memory) => within(view, memory, characteristics)],
  ["Discrimination", (view, memory) => within(view, memory, discrimination)],
];

/** For each view in a model's data, its tabs: a name and `draw(view, memory)`. */
const viewerTabs = (views) => ({
  forecasts: [
    ["Forecasts", forecastViewer],
    ["Model", (view) => seriesModel(view, views.trees)],
  ],
  backTest: [["Back-test", backTestViewer]],
  trees: [
    [
      views.trees?.nodes.some((node) => node.parent || node.counts) ? "Tree" : "Formula",
      treeViewer,
    ],
  ],
  dependencies: [
    [
      "Dependency network",
      (view) =>
        dependencyNetwork(view, {
          measure: "Strength",
          shadesTargets: true,
          explanation: "Arrows lead from inputs to the shaded targets that they help to predict.",
        }),
    ],
  ],
  states: groupTabs((view, memory, draw) =>
    chooseNamed("Target", view.targets, (target) => draw(target, "State", memory), { memory }),
  ),
  clusters: [
    ["Diagram", clusterDiagram],
    ...groupTabs((view, memory, draw) => draw(view, "Cluster", memory)),
  ],
  chains: [
    ["State transitions", transitions],
    ["Sequences", sampleSequences],
  ],
  rules: [
    ["Rules", ruleTable],
    ["Itemsets", itemsetTable],
    ["Dependency network", itemNetwork],
  ],
  networks: [["Influences", networkViewer]],
  content: [["Content", contentViewer]],
});

function modelPage({ name, algorithm, predicts, cases, isFiltered, views }, memory) {
  if (cases === null) return [heading(name, algorithm), empty("This model is not trained.")];
  // A series' tree is on its Model tab.
  const pages = Object.entries(views)
    .filter(([kind]) => !(kind === "trees" && views.forecasts))
    .flatMap(([kind, view]) =>
      viewerTabs(views)[kind].map(([tab, draw]) => ({
        name: tab,
        draw: () => [draw(view, memory), notes(view.notes)],
      })),
    );
  const about = [
    algorithm,
    predicts.length && `predicts ${predicts.join(", ")}`,
    `${counted(cases, "training case")}${isFiltered ? ", after its filter" : ""}`,
  ];
  return [heading(name, about.filter(Boolean).join(" · ")), tabs("Viewers", pages, memory)];
}

const heading = (title, about) => h("header.title", h("h1", title), h("p", about));

function structurePages(report) {
  const memory = new Map();
  const charted = report.accuracy.filter((leaderboard) => leaderboard.kind !== "clusters");
  const page = (name, about, draw, title = name) => ({
    name,
    draw: () => [heading(title, about), draw()],
  });
  return [
    page(
      "Overview",
      "The models of this mining structure",
      () => overviewPage(report, memory),
      report.title,
    ),
    charted.length &&
      page("Accuracy", "How well the models predict", () => accuracyPage(report, charted, memory)),
    report.importance.length &&
      page("Importance", "Which inputs the models rely on", () => importancePage(report, memory)),
    report.folds.length &&
      page("Cross-validation", "How much the scores depend on which cases were learnt from", () =>
        foldsPage(report, memory),
      ),
  ].filter(Boolean);
}

function start(report) {
  if (!report.accuracy)
    return document.body.append(
      h("main.alone", h(".panel", modelPage(report.models[0], new Map()))),
    );
  const models = report.models.map((model, at) => {
    const memory = new Map();
    const label = h(
      "span.model",
      swatch(colorAt(at)),
      h("span", model.name, h("small", model.algorithm)),
    );
    return { name: model.name, label, draw: () => modelPage(model, memory) };
  });
  // With nothing to rank, a lone model's viewer says more than the overview.
  const first = report.accuracy.length || models.length > 1 ? [] : [["Pages", models[0].name]];
  const [list, panel] = tabs("Pages", [...structurePages(report), ...models], new Map(first));
  document.body.append(
    h(
      ".frame",
      h("nav", h(".brand", h("small", "dmxlite report"), h("b", report.title)), list),
      h("main", panel),
    ),
  );
}
