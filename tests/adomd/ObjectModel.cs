// The mining object model: services, structures, models, columns, attributes, content and distributions.
static class ObjectModel
{
    static readonly string[] Trained =
        ["Bayes", "Buyers", "Forest", "Groups", "Line", "Logistic", "Network", "Paths", "Regions", "Rules", "Sales", "Tree"];

    /// <summary>Reads every public property of an object, any of which may ask the server or throw.</summary>
    static void ReadAll(object subject, params string[] skipped)
    {
        foreach (var property in subject.GetType().GetProperties().Where(property => !skipped.Contains(property.Name)))
            property.GetValue(subject);
    }

    public static void Run()
    {
        Services();
        Structures();
        Models();
        foreach (string name in Trained)
        {
            Check($"the columns of {name}", server => ReadColumns(server.MiningModels[name].Columns));
            Check($"the attributes of {name}", server =>
            {
                var model = server.MiningModels[name];
                var attributes = model.Attributes.Cast<MiningAttribute>().ToList();
                attributes.ForEach(attribute => ReadAll(attribute));
                Equal(attributes[^1].Name, model.FindAttribute(attributes[^1].AttributeID).Name);
            });
            Check($"the content of {name}", server =>
            {
                var nodes = server.Rows($"SELECT NODE_UNIQUE_NAME, NODE_TYPE, NODE_SUPPORT FROM {name}.CONTENT");
                var walked = Walk(server.MiningModels[name].Content[0]).ToDictionary(node => node.UniqueName);
                Equal(nodes.Count, walked.Count);
                foreach (var node in nodes)
                    Equal(((int)node[1], (double)node[2]), ((int)walked[(string)node[0]].Type, walked[(string)node[0]].Support));
            });
        }
        Attributes();
        Content();
    }

    static void ReadColumns(MiningModelColumnCollection columns)
    {
        foreach (MiningModelColumn column in columns)
        {
            // Case keys, times and sequence numbers have no states to list.
            ReadAll(column, column.Content.StartsWith("KEY") ? ["Values"] : []);
            if (column.IsTable) ReadColumns(column.Columns);
        }
    }

    static IEnumerable<MiningContentNode> Walk(MiningContentNode node)
    {
        // The client takes the name of a series, of a sequence's states or of a neuron for a column's, and throws.
        string[] skipped = node.ParentMiningModel.Name is "Sales" or "Paths" or "Logistic" or "Network" ? ["Attribute"] : [];
        ReadAll(node, [.. skipped, "Ancestors", "Children", "Siblings", "ParentNode"]);
        foreach (MiningDistribution row in node.Distribution)
        {
            ReadAll(row, skipped);
            Equal(row.Name, row.Properties["ATTRIBUTE_NAME"].Value.ToString());
        }
        Equal(true, node.Properties["ATTRIBUTE_NAME"].Value is string);
        bool isLeaf = (uint)node.Properties["CHILDREN_CARDINALITY"].Value == 0;
        return isLeaf ? [node] : node.Children.Cast<MiningContentNode>().SelectMany(Walk).Prepend(node);
    }

    static void Services()
    {
        Check("every service and its parameters", server =>
        {
            Equal(9, server.MiningServices.Cast<MiningService>().Count(service => service.Name.StartsWith("Microsoft_")));
            foreach (MiningService service in server.MiningServices)
            {
                ReadAll(service);
                foreach (MiningServiceParameter parameter in service.AvailableParameters) ReadAll(parameter);
            }
        });
        Check("a service", server =>
        {
            var service = server.MiningServices["Microsoft_Clustering"];
            Listed("Normal, LogNormal, Uniform", service.SupportedDistributionFlags);
            Equal((MiningServiceControl.Cancel, true), (service.Control, service.SupportsDrillthrough));
            Equal("10", service.AvailableParameters["CLUSTER_COUNT"].DefaultValue);
        });
    }

    static void Structures()
    {
        Check("every structure and its columns", server =>
        {
            server.Run("CREATE SESSION MINING STRUCTURE Empty (Id LONG KEY, Pay DOUBLE CONTINUOUS LOG_NORMAL)");
            foreach (MiningStructure structure in server.MiningStructures)
            {
                ReadAll(structure);
                foreach (MiningStructureColumn column in structure.Columns)
                    foreach (var inner in column.Columns.Cast<MiningStructureColumn>().Append(column)) ReadAll(inner);
            }
            Equal(false, server.MiningStructures["Empty"].IsProcessed);
            Equal(MiningColumnDistribution.LogNormal, server.MiningStructures["Empty"].Columns["Pay"].Distribution);
        });
        Check("a structure", server =>
        {
            var people = server.MiningStructures["People"];
            Equal((20, 100L, 7L, 100L), (people.HoldoutMaxPercent, people.HoldoutMaxCases, people.HoldoutSeed, people.HoldoutActualSize));
            Listed("Long, Long, Long, Long, Text, Boolean, Date, Double, Long", people.Columns.Cast<MiningStructureColumn>().Select(column => column.Type));
            Equal("NOT NULL", people.Columns["Region"].Flags);
            Equal(8, people.MiningModels.Count);
        });
        Check("a structure's nested table", server => Listed("KEY SEQUENCE, DISCRETE",
            server.MiningStructures["Orders"].Columns["Steps"].Columns.Cast<MiningStructureColumn>().Select(column => column.Content)));
    }

    static void Models()
    {
        Check("every model", server =>
        {
            Listed(string.Join(", ", Trained.Append("Untrained")), server.MiningModels.Cast<MiningModel>().Select(model => model.Name));
            foreach (string name in Trained) ReadAll(server.MiningModels[name]);
        });
        Check("a model", server =>
        {
            var tree = server.MiningModels["Tree"];
            Equal(("Microsoft_Decision_Trees", "People", "Age > 20", true, 1900L),
                (tree.Algorithm, tree.Parent.Name, tree.Filter, tree.AllowDrillThrough, tree.TrainingSetSize));
            Equal("50", tree.Parameters.Find("MINIMUM_SUPPORT").Value);
            Equal("Cars", tree.Columns["Autos"].StructureColumn);
            Equal((false, true), (tree.Columns["Bought"].IsInput, tree.Columns["Bought"].IsPredictable));
            Equal("Line < 4", server.MiningModels["Regions"].Columns["Products"].Filter);
        });
        Check("every model's parameters", server =>
        {
            foreach (MiningModel model in server.MiningModels)
                Listed(string.Join(", ", server.MiningServices[model.Algorithm].AvailableParameters.Cast<MiningServiceParameter>().Select(known => known.Name)),
                    model.Parameters.Cast<MiningParameter>().Select(parameter => parameter.Name));
        });
        Check("an untrained model", server =>
        {
            var model = server.MiningModels["Untrained"];
            ReadAll(model, "Attributes");
            Equal((false, 0), (model.IsProcessed, model.Content.Count));
            Fails<AdomdErrorResponseException>("is not trained", () => _ = model.Attributes.Count);
        });
        foreach (var (model, column, values) in new[]
        {
            ("Bayes", "Region", ", Europe, North America, Pacific"), ("Bayes", "Owner", ", False, True"),
            ("Sales", "Line", ", M200 Europe, M200 North America, M200 Pacific"),
        })
            Check($"the values of {column}", server =>
                Listed(values, server.MiningModels[model].Columns[column].Values.Cast<MiningValue>().Select(value => value.Value)));
        Check("refreshing shows a new model", server =>
        {
            Equal(null, server.MiningModels.Find("Mine"));
            server.Run("CREATE SESSION MINING MODEL Mine (Id LONG KEY, Pet TEXT DISCRETE PREDICT) USING Microsoft_Naive_Bayes");
            server.RefreshMetadata();
            Equal(2, server.MiningModels["Mine"].Columns.Count);
        });
    }

    static void Attributes()
    {
        Check("feature selection", server =>
        {
            var selections = server.MiningModels["Bayes"].Attributes.Cast<MiningAttribute>().Select(attribute => attribute.FeatureSelection);
            Listed("NotSelected, Input, Input, Input, Output", selections.Order());
            Equal("Bought", server.MiningModels["Bayes"].GetAttributes(MiningFeatureSelection.Output).Cast<MiningAttribute>().Single().Name);
        });
        Check("a nested attribute", server =>
        {
            var line = server.MiningModels["Regions"].Attributes.Cast<MiningAttribute>()
                .Single(attribute => attribute.Name == "Products(Water Bottle).Line");
            Equal(("Water Bottle.Line", "Model", "Line"), (line.ShortName, line.KeyColumn.Name, line.ValueColumn.Name));
        });
    }

    static void Content()
    {
        Check("a node's relatives", server =>
        {
            var model = server.MiningModels["Tree"];
            var top = model.Content[0].Children[0];
            var node = model.GetNodeFromUniqueName(top.Children[0].UniqueName);
            Equal(("Bought", top.UniqueName), (node.Attribute.Name, node.ParentNode.UniqueName));
            Equal((2, top.Children.Count - 1), (node.Ancestors.Count, node.Siblings.Count));
        });
        Check("a distribution of states", server =>
        {
            var bought = server.MiningModels["Tree"].Content[0].Children[0].Distribution[2];
            Equal((MiningValueType.Discrete, "1"), (bought.ValueType, (string)bought.Value.Value));
            Equal((long)bought.Support, server.Cell("SELECT COUNT(*) FROM Tree.CASES WHERE IsTrainingCase() AND Bought = 1"));
        });
        Check("a formula gives the model's prediction", server =>
        {
            var terms = server.MiningModels["Line"].Content[0].Children[0].Distribution.Cast<MiningDistribution>();
            double Term(MiningValueType kind) => (double)terms.Single(term => term.ValueType == kind).Value.Value;
            Near(Term(MiningValueType.Intercept) + 40 * Term(MiningValueType.Coefficient),
                (double)server.Cell("SELECT Income FROM Line NATURAL PREDICTION JOIN (SELECT 40 AS Age) AS t"));
        });
    }
}
