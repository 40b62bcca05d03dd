// Schema rowsets by name, by GUID and by query, and the types of their cells and of procedures'.
static class Rowsets
{
    // From Microsoft's reference page for each rowset. Any other column is text.
    static readonly Dictionary<Type, string> Documented = new()
    {
        [typeof(int)] = "NODE_TYPE VALUETYPE TRAINING_COMPLEXITY PREDICTION_COMPLEXITY EXPECTED_QUALITY SCALING CONTROL HELP_CONTEXT",
        [typeof(uint)] = @"CHILDREN_CARDINALITY MODEL_PROPID STRUCTURE_PROPID COLUMN_PROPID SERVICE_TYPE_ID ORDINAL_POSITION COLUMN_FLAGS
            CHARACTER_MAXIMUM_LENGTH CHARACTER_OCTET_LENGTH DATETIME_PRECISION PREDICTION_LIMIT PARAMETER_FLAGS SIZE",
        [typeof(short)] = "NUMERIC_SCALE",
        [typeof(ushort)] = "DATA_TYPE NUMERIC_PRECISION",
        [typeof(byte)] = "HOLDOUT_MAXPERCENT",
        [typeof(ulong)] = "TRAINING_SET_SIZE HOLDOUT_MAXCASES HOLDOUT_SEED HOLDOUT_ACTUAL_SIZE",
        [typeof(Guid)] = "NODE_GUID MODEL_GUID STRUCTURE_GUID COLUMN_GUID TYPE_GUID SERVICE_GUID",
        [typeof(double)] = "NODE_PROBABILITY MARGINAL_PROBABILITY NODE_SUPPORT MSOLAP_NODE_SCORE SUPPORT PROBABILITY VARIANCE PREDICTION_SCORE",
        [typeof(DateTime)] = "DATE_CREATED DATE_MODIFIED LAST_PROCESSED",
        [typeof(bool)] = @"IS_POPULATED MSOLAP_IS_DRILLTHROUGH_ENABLED COLUMN_HASDEFAULT IS_NULLABLE IS_RELATED_TO_KEY IS_INPUT IS_PREDICTABLE
            ALLOW_INCREMENTAL_INSERT ALLOW_PMML_INITIALIZATION ALLOW_DUPLICATE_KEY MSOLAP_SUPPORTS_OLAP_MINING_MODELS
            MSOLAP_SUPPORTS_DATA_MINING_DIMENSIONS MSOLAP_SUPPORTS_DRILLTHROUGH IS_REQUIRED RETURNS_TABLE",
        [typeof(object)] = "ATTRIBUTE_VALUE",
    };

    static readonly Dictionary<string, Guid> Guids = new()
    {
        ["DMSCHEMA_MINING_MODELS"] = AdomdSchemaGuid.MiningModels,
        ["DMSCHEMA_MINING_COLUMNS"] = AdomdSchemaGuid.MiningColumns,
        ["DMSCHEMA_MINING_STRUCTURES"] = AdomdSchemaGuid.MiningStructures,
        ["DMSCHEMA_MINING_STRUCTURE_COLUMNS"] = AdomdSchemaGuid.MiningStructureColumns,
        ["DMSCHEMA_MINING_SERVICES"] = AdomdSchemaGuid.MiningServices,
        ["DMSCHEMA_MINING_SERVICE_PARAMETERS"] = AdomdSchemaGuid.MiningServiceParameters,
        ["DMSCHEMA_MINING_FUNCTIONS"] = AdomdSchemaGuid.MiningFunctions,
        ["DMSCHEMA_MINING_MODEL_CONTENT"] = AdomdSchemaGuid.MiningModelContent,
        ["DMSCHEMA_MINING_MODEL_CONTENT_PMML"] = AdomdSchemaGuid.MiningModelContentPmml,
        ["DBSCHEMA_CATALOGS"] = AdomdSchemaGuid.Catalogs,
        ["DBSCHEMA_TABLES"] = AdomdSchemaGuid.Tables,
        ["MDSCHEMA_INPUT_DATASOURCES"] = AdomdSchemaGuid.InputDataSources,
        ["DISCOVER_DATASOURCES"] = AdomdSchemaGuid.DataSources,
        ["DISCOVER_PROPERTIES"] = AdomdSchemaGuid.XmlaProperties,
        ["DISCOVER_SCHEMA_ROWSETS"] = AdomdSchemaGuid.SchemaRowsets,
    };

    static Type TypeOf(string column) =>
        Documented.FirstOrDefault(pair => pair.Value.Split().Contains(column.Split('.')[^1])).Key ?? typeof(string);

    static IEnumerable<object> Column(this DataSet set, string name) => set.Tables[0].Select().Select(row => row[name]);

    static Dictionary<string, Type> Types(this AdomdConnection server, string query)
    {
        using var reader = server.Command(query).ExecuteReader();
        var columns = Enumerable.Range(0, reader.FieldCount).ToArray();
        while (reader.Read()) reader.GetValues(new object[reader.FieldCount]);  // Each cell must parse as its type.
        return columns.ToDictionary(reader.GetName, reader.GetFieldType);
    }

    public static void Run()
    {
        foreach (var (name, guid) in Guids)
        {
            Check($"{name} by name and by GUID", server =>
            {
                DataTable byName = server.GetSchemaDataSet(name, null).Tables[0], byGuid = server.GetSchemaDataSet(guid, null).Tables[0];
                Equal(true, byName.Rows.Count > 0);
                Equal((byName.Rows.Count, byName.Rows[0][0]), (byGuid.Rows.Count, byGuid.Rows[0][0]));
            });
            if (name.StartsWith("DISCOVER")) continue;
            Check($"the types of {name}", server =>
            {
                var discovered = server.GetSchemaDataSet(name, null).Tables.Cast<DataTable>().ToArray();
                foreach (var (column, type) in server.Types($"SELECT FLATTENED * FROM $SYSTEM.{name}"))
                {
                    var same = discovered[column.Contains('.') ? 1 : 0].Columns[column.Split('.')[^1]];
                    Equal((column, TypeOf(column), TypeOf(column)), (column, type, same.DataType));
                }
            });
        }
        Restrictions();
        Content();
        Procedures();
    }

    static void Restrictions()
    {
        Check("restrictions by name", server => Listed("Paths, Regions, Rules", server.GetSchemaDataSet("DMSCHEMA_MINING_MODELS",
            new AdomdRestrictionCollection { { "MINING_STRUCTURE", "orders" } }).Column("MODEL_NAME")));
        foreach (var (guid, restrictions, column, expected) in new (Guid, object[], string, string)[]
        {
            (AdomdSchemaGuid.MiningModels, ["Old Name", null, "Tree"], "TRAINING_SET_SIZE", "1900"),
            (AdomdSchemaGuid.MiningModels, [null, null, null, null, "Microsoft_Clustering"], "MODEL_NAME", "Groups"),
            (AdomdSchemaGuid.MiningModels, [null, null, null, null, null, 16u, "Orders"], "MODEL_NAME", "Paths"),
            (AdomdSchemaGuid.MiningColumns, [null, null, "Tree", "Autos"], "SOURCE_COLUMN", "Cars"),
            (AdomdSchemaGuid.MiningStructureColumns, [null, null, "People", "Born"], "DATA_TYPE", "7"),
            (AdomdSchemaGuid.MiningServiceParameters, ["Microsoft_Clustering", "CLUSTER_COUNT"], "DEFAULT_VALUE", "10"),
            (AdomdSchemaGuid.MiningModelContent, [null, null, "Groups", null, null, null, 5], "NODE_NAME", "001, 002, 003"),
            (AdomdSchemaGuid.MiningModelContent, [null, null, "Groups", null, null, "002", null, null, null, 2u], "NODE_NAME", "001, 003"),
            (AdomdSchemaGuid.MiningModelContent, [null, null, "Untrained"], "NODE_NAME", ""),
        })
            Check($"restrictions by position: {string.Join(",", restrictions)}",
                server => Listed(expected, server.GetSchemaDataSet(guid, restrictions).Column(column)));
        Check("a rowset of cubes", server =>
            Fails<AdomdErrorResponseException>("OLAP cubes", () => server.GetSchemaDataSet("MDSCHEMA_CUBES", null)));
    }

    static void Content()
    {
        Check("the content's types survive aliases and sub-selects", server => Listed(
            "Int32, UInt32, Int32, Object, Int64", server.Types(@"SELECT FLATTENED NODE_TYPE AS Kind, CHILDREN_CARDINALITY,
                (SELECT VALUETYPE AS Sort, ATTRIBUTE_VALUE FROM NODE_DISTRIBUTION) AS d, NODE_TYPE + 1 FROM Tree.CONTENT")
                .Values.Select(type => type.Name)));
        Check("a coefficient is a number, and a state is text", server =>
        {
            string Query(string model, int kind) => $@"SELECT TOP 1 FLATTENED (SELECT ATTRIBUTE_VALUE FROM NODE_DISTRIBUTION
                WHERE VALUETYPE = {kind}) FROM {model}.CONTENT WHERE NODE_TYPE > 1";
            Equal(true, server.Rows(Query("Line", 7))[0][0] is double);
            Equal("0", server.Rows(Query("Tree", 4))[0][0]);
        });
    }

    static void Procedures()
    {
        const string Measures = "String, String, String, Int32, Int32, String, String, Double";
        const string Graph = "Int32, String, String, String, Double";
        const string Page = "String, String, Double, Double, Double, Int32, String, String";
        const string Traits = "String, String, Double, Double";
        foreach (var (call, types) in new[]
        {
            ("SystemGetAccuracyResults(People, Bayes, 2, 'Bought', 1)", Measures),
            ("SystemGetCrossValidationResults(People, Bayes, 2, 0, 'Bought', 1)", Measures),
            ("SystemGetClusterAccuracyResults(People, Groups, 2)", Measures),
            ("SystemGetClusterCrossValidationResults(People, Groups, 2, 200)", Measures),
            ("System.GetModelAttributes('Tree')", "Int32, String, String, Boolean, Boolean, Int32, String, String, Boolean, Int64"),
            ("System.GetPredictableAttributes('Bayes')", "String, String"),
            ("System.CalculateTreeDepths('Tree')", "String, String, Int32"),
            ("System.DTGetNodeGraph('Tree', 60)", Graph),
            ("System.ARGetNodeGraph('Rules', 60)", Graph),
            ("System.GetNodeGraph('Paths', '1', 0)", Graph),
            ("System.GetClusterProfiles('Groups', 1, 0)", "String, String, Int32, String, Double, Double, Double, Double"),
            ("System.GetClusterCharacteristics('Paths', '1', 0.01)", Traits),
            ("System.GetClusterDiscrimination('Groups', '1', '', 0, true)", "String, String, Double"),
            ("System.AssociationRules.GetRules('Rules', 0, 9, 1, 0, 0, '', false)", Page),
            ("System.AssociationRules.GetItemsets('Rules', 0, 9, 5, 0, 0, '', false)", Page),
            ("System.AssociationRules.GetStatistics('Rules')", "Int32, Int32, Int32, Int32, Int32, Double, Double, Double, Double"),
        })
            Check($"the types of {call}", server => Listed(types, server.Types($"CALL {call}").Values.Select(type => type.Name)));
    }
}
