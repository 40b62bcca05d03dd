// Runs the checks of the other files against the server whose URL is the argument. See .ci/adomd.
global using System;
global using System.Collections.Generic;
global using System.Data;
global using System.Linq;
global using Microsoft.AnalysisServices.AdomdClient;
global using static Checks;

static class Checks
{
    static string url;
    static int passed, failed;

    static int Main(string[] arguments)
    {
        url = arguments[0];
        foreach (Action part in new[] { Queries.Run, Sessions.Run, Rowsets.Run, ObjectModel.Run })
        {
            int before = passed + failed;
            part();
            Console.WriteLine($"{part.Method.DeclaringType}: {passed + failed - before} checks");
        }
        Console.WriteLine($"{typeof(AdomdConnection).Assembly.GetName().Version}: {passed} passed, {failed} failed");
        return failed == 0 ? 0 : 1;
    }

    /// <summary>Runs one check on a connection of its own.</summary>
    public static void Check(string name, Action<AdomdConnection> check)
    {
        try
        {
            using var server = Connect();
            check(server);
            passed++;
        }
        catch (Exception error)
        {
            failed++;
            Console.WriteLine($"FAILED {name}: {error}");
        }
    }

    public static AdomdConnection Connect(string password = null, string session = null)
    {
        password ??= Environment.GetEnvironmentVariable("DMXLITE_PASSWORD");
        var server = new AdomdConnection($"Data Source={url};Catalog=Old Name;User ID=any;Password={password}");
        if (session != null) server.SessionID = session;
        server.Open();
        return server;
    }

    public static AdomdCommand Command(this AdomdConnection server, string text, params object[] values)
    {
        var command = new AdomdCommand(text, server);
        for (int number = 0; number < values.Length; number++) command.Parameters.Add($"p{number}", values[number]);
        return command;
    }

    public static void Run(this AdomdConnection server, string text, params object[] values) =>
        server.Command(text, values).ExecuteNonQuery();

    public static List<object[]> Rows(this AdomdConnection server, string text, params object[] values)
    {
        using var reader = server.Command(text, values).ExecuteReader();
        var rows = new List<object[]>();
        while (reader.Read())
        {
            rows.Add(new object[reader.FieldCount]);
            reader.GetValues(rows[^1]);
        }
        return rows;
    }

    public static object Cell(this AdomdConnection server, string text, params object[] values) =>
        server.Rows(text, values).Single().Single();

    /// <summary>Requires the same value and the same type, as a cast would.</summary>
    public static void Equal(object expected, object found)
    {
        if (!Equals(expected, found))
            throw new Exception($"expected {expected} ({expected?.GetType()}), found {found} ({found?.GetType()})");
    }

    /// <summary>Requires these items, written with ", " between them.</summary>
    public static void Listed<T>(string expected, IEnumerable<T> found) => Equal(expected, string.Join(", ", found));

    public static void Near(double expected, double found) =>
        Equal(expected, Math.Abs(found - expected) < 1e-9 * Math.Max(1, Math.Abs(expected)) ? expected : found);

    public static T Fails<T>(string part, Action action) where T : Exception
    {
        try { action(); }
        catch (T error) when (error.Message.Contains(part)) { return error; }
        throw new Exception($"expected an error that says {part}");
    }
}
