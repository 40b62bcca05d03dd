// Readers, nested tables, adapters, parameters and errors.
static class Queries
{
    const string Join = "FROM Bayes NATURAL PREDICTION JOIN";
    const string Singleton = Join + " (SELECT 0 AS Cars) AS t";

    public static void Run()
    {
        Readers();
        Parameters();
        Errors();
    }

    static void Readers()
    {
        Check("a reader's names and types", server =>
        {
            using var reader = server.Command(@"SELECT Id, Region AS [Sales Region], Owner, Born, Income, NULL AS Nothing
                FROM MINING STRUCTURE People.CASES WHERE Id = 1").ExecuteReader();
            Equal(true, reader.Read());
            Equal(1L, reader.GetInt64(0));
            Equal("North America", reader["Sales Region"]);
            Equal(true, reader.GetBoolean(2));
            Equal(new DateTime(1959, 10, 3), reader.GetDateTime(3));
            Equal(60000.0, reader[4]);
            Equal(true, reader.IsDBNull(5));
            Equal(6, reader.GetSchemaTable().Rows.Count);
            Equal(false, reader.Read());
        });
        Check("columns of one name", server => Listed("1, 2", server.Rows("SELECT 0 + 1, 0 + 2")[0]));
        Check("no rows", server => Equal(0, server.Rows("SELECT * FROM Tree.CASES WHERE Id < 0").Count));
        Check("many rows", server => Equal(2000, server.Rows("SELECT * FROM MINING STRUCTURE People.CASES").Count));
        Check("a reader closed early", server =>
        {
            using (var reader = server.Command("SELECT * FROM Tree.CASES").ExecuteReader()) reader.Read();
            Equal(1L, server.Cell("SELECT 1"));
        });
        Check("only the schema", server =>
        {
            using var reader = server.Command("SELECT Id FROM Tree.CASES").ExecuteReader(CommandBehavior.SchemaOnly);
            Equal(typeof(long), reader.GetFieldType(0));
            Equal(false, reader.Read());
        });
        Check("a prepared command", server =>
        {
            var command = server.Command($"SELECT Bought {Singleton}");
            command.Prepare();
            using var reader = command.ExecuteReader();
            Equal(true, reader.Read());
        });
        Check("an XML reader", server =>
        {
            using var xml = server.Command("SELECT 'tea' AS Drink").ExecuteXmlReader();
            Equal(true, xml.ReadOuterXml().Contains(">tea</Drink>"));
        });
        Check("a result with a notice", server => Equal(1, server.Rows($"SELECT Bought {Join} (SELECT 0 AS Cars, 1 AS Hobby) AS t").Count));
        Check("a nested table", server =>
        {
            using var reader = server.Command($"SELECT PredictHistogram(Bought), 7 AS After {Singleton}").ExecuteReader();
            reader.Read();
            double sum = 0;
            using (var inner = reader.GetDataReader(0))
                while (inner.Read()) sum += (double)inner["$PROBABILITY"];
            Near(1, sum);
            Equal(7L, reader["After"]);
        });
        Check("an empty nested table", server =>
        {
            using var reader = server.Command($"SELECT (SELECT * FROM PredictHistogram(Bought) WHERE $SUPPORT < 0) {Singleton}").ExecuteReader();
            reader.Read();
            Equal(true, reader.IsDBNull(0) || !reader.GetDataReader(0).Read());
        });
        Check("a forecast", server =>
        {
            var rows = server.Rows("SELECT FLATTENED Line, PredictTimeSeries(Quantity, 2) FROM Sales WHERE Line = 'M200 Europe'");
            Equal(((DateTime)rows[0][1]).AddMonths(1), rows[1][1]);
            Equal(true, (double)rows[0][2] > 0);
        });
        Check("an adapter fills a table", server =>
        {
            var table = new DataTable();
            new AdomdDataAdapter("SELECT TOP 5 Id, Born FROM Tree.CASES ORDER BY Id", server).Fill(table);
            Equal(5, table.Rows.Count);
            Equal(new DateTime(1959, 10, 3), table.Rows[0]["Born"]);
        });
        Check("an adapter fills a set with nested tables", server =>
        {
            var set = new DataSet();
            new AdomdDataAdapter($"SELECT Bought, PredictHistogram(Bought) AS Chances {Singleton}", server).Fill(set);
            Listed("1, 3", set.Tables.Cast<DataTable>().Select(table => table.Rows.Count));
        });
        Check("an adapter fills a set with content", server =>
        {
            var set = new DataSet();
            new AdomdDataAdapter("SELECT * FROM Groups.CONTENT", server).Fill(set);
            Listed("1, 5, 5, 5", set.Tables[0].Select().Select(row => (int)row["NODE_TYPE"]));
        });
        Check("an adapter fills a table with cells of several types", server =>
        {
            var table = new DataTable();
            new AdomdDataAdapter("SELECT FLATTENED NODE_DISTRIBUTION FROM Line.CONTENT WHERE NODE_TYPE = 25", server).Fill(table);
            Equal("Missing", table.Rows[0]["NODE_DISTRIBUTION.ATTRIBUTE_VALUE"]);
            Equal(true, table.Rows[^1]["NODE_DISTRIBUTION.ATTRIBUTE_VALUE"] is double);
        });
    }

    static DataTable Table(string names, params object[][] rows)
    {
        var table = new DataTable();
        foreach (var (name, value) in names.Split(',').Zip(rows[0])) table.Columns.Add(name, value.GetType());
        foreach (var row in rows) table.Rows.Add(row);
        return table;
    }

    static void Parameters()
    {
        var moment = new DateTime(2020, 2, 29, 13, 5, 7);
        foreach (var (given, read) in new (object, object)[]
        {
            (7, 7L), ((short)-7, -7L), ((byte)7, 7L), (long.MaxValue, long.MaxValue), (0.1, 0.1), (0.5f, 0.5), (2.25m, 2.25),
            (true, true), ("it's <é> & 雪 😀", "it's <é> & 雪 😀"), (" a\nb ", " a\nb "), ("", ""), (moment, moment),
        })
            Check($"the parameter {given}", server => Equal(read, server.Cell("SELECT @p0", given)));
        Check("a null parameter", server => Equal(true, server.Cell("SELECT @p0 IS NULL", DBNull.Value)));
        Check("a parameter in a singleton", server => Equal(
            server.Cell($"SELECT PredictProbability(Bought, 1) {Singleton}"),
            server.Cell($"SELECT PredictProbability(Bought, @p1) {Join} (SELECT @p0 AS Cars) AS t", 0, 1)));
        Check("a parameter in a call", server => Equal(3, server.Rows("CALL System.GetClusters(@p0)", "Groups").Count));

        var people = Table("Full Name,Cars", ["Ann", 0], ["Bo", 2], ["Cy", DBNull.Value]);
        foreach (var (kind, rows) in new (string, Func<object>)[] { ("table", () => people), ("reader", people.CreateDataReader) })
            Check($"a {kind} as a rowset parameter", server =>
            {
                var found = server.Rows($"SELECT t.[Full Name], PredictProbability(Bought, 1) {Join} @p0 AS t", rows());
                Listed("Ann, Bo, Cy", found.Select(row => row[0]));
                Near((double)server.Cell($"SELECT PredictProbability(Bought, 1) {Singleton}"), (double)found[0][1]);
            });
        Check("an empty rowset parameter", server => Equal(0, server.Rows($"SELECT Bought {Join} @p0 AS t", people.Clone()).Count));
        Check("a rowset parameter's types", server => Equal(true, new object[] { 1L, 0.5, 2.25, true, moment }.SequenceEqual(
            server.Rows("SELECT * FROM @p0", Table("a,b,c,d,e", [1, 0.5, 2.25m, true, moment]))[0])));
        Check("two rowset parameters in a SHAPE", server => Equal(
            server.Cell(@"SELECT FLATTENED Predict(Products, 1) FROM Rules NATURAL PREDICTION JOIN
                (SELECT (SELECT 'Water Bottle' AS Model) AS Products) AS t"),
            server.Cell(@"SELECT FLATTENED Predict(Products, 1) FROM Rules NATURAL PREDICTION JOIN
                SHAPE {@p0} APPEND ({@p1} RELATE Id TO Id) AS Products AS t",
                Table("Id", ["a"]), Table("Id,Model", ["a", "Water Bottle"]))));
        Check("training on a rowset parameter", server =>
        {
            server.Run("CREATE SESSION MINING MODEL Mine (Id LONG KEY, Pet TEXT DISCRETE PREDICT) USING Microsoft_Naive_Bayes");
            server.Run("INSERT INTO Mine (Id, Pet) @p0", Table("Id,Pet", [1, "cat"], [2, "dog"], [3, "dog"]));
            Equal("dog", server.Cell("SELECT Pet FROM Mine"));
        });
    }

    static void Errors()
    {
        foreach (var (text, said) in new[]
        {
            ("SELEC 1", "error at 1:1"), ("SELECT Bougth FROM Bayes", "did you mean [Bought]?"),
            ("SELECT Bought FROM Untrained", "is not trained"), ("SELECT @absent", "@absent"),
            ($"SELECT Bought {Join} (SELECT 'many' AS Cars) AS t", "many"),
        })
            Check($"the error of {text}", server =>
            {
                var error = Fails<AdomdErrorResponseException>(said, () => server.Rows(text));
                Equal(true, error.ErrorCode < 0);
                Equal("dmxlite", error.Errors[0].Source);
                Equal(1L, server.Cell("SELECT 1"));
            });
        Check("a wrong password", _ => Fails<AdomdConnectionException>("", () => Connect("not the password")));
        Check("a command that is not DMX", server => Fails<AdomdErrorResponseException>("is not supported",
            () => server.Run("<Process xmlns='http://schemas.microsoft.com/analysisservices/2003/engine'/>")));
    }
}
