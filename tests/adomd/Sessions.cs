// Connections, sessions, transactions, time limits and cancelling.
using System.Threading.Tasks;

static class Sessions
{
    const string Endless = @"SELECT * FROM OPENQUERY(Shop, 'SELECT COUNT_BIG(*) AS n
        FROM vTargetMail a, vTargetMail b, vTargetMail c WHERE a.Age + b.Age > c.Age + a.CustomerKey * b.CustomerKey % 7')";

    static string Create(string name, string kind = "") => $"CREATE {kind} MINING STRUCTURE {name} (Id LONG KEY, Pet TEXT DISCRETE)";

    static bool Has(this AdomdConnection server, string name) =>
        server.Rows("SELECT * FROM $SYSTEM.DMSCHEMA_MINING_STRUCTURES WHERE STRUCTURE_NAME = @p0", name).Count == 1;

    public static void Run()
    {
        Check("a connection's properties", server =>
        {
            Equal("15.0.0.0", server.ServerVersion);
            Equal("Old Name", server.Database);
            server.ChangeDatabase("Another");
            Equal(true, server.Has("People"));
        });
        Check("a session's objects are its own", server =>
        {
            using var other = Connect();
            server.Run(Create("Mine", "SESSION"));
            Equal((true, false), (server.Has("Mine"), other.Has("Mine")));
            server.Close();
            server.Open();
            Equal(false, server.Has("Mine"));
        });
        Check("a session outlives its connection", server =>
        {
            server.Run(Create("Mine", "SESSION"));
            string session = server.SessionID;
            server.Close(endSession: false);
            using var again = Connect(session: session);
            Equal(true, again.Has("Mine"));
        });
        Check("connections at once", _ => Parallel.For(0, 8, number =>
        {
            using var own = Connect();
            Equal((long)number, own.Cell("SELECT @p0", number));
        }));
        Transactions();
        Check("a command's time limit", server =>
        {
            var command = server.Command(Endless);
            command.CommandTimeout = 1;
            Fails<AdomdErrorResponseException>("time limit", () => command.ExecuteReader());
            Equal(1L, server.Cell("SELECT 1"));
        });
        Check("cancelling", server =>
        {
            var command = server.Command(Endless);
            var running = Task.Run(() => Fails<AdomdErrorResponseException>("cancelled", () => command.ExecuteReader()));
            while (!running.Wait(500)) command.Cancel();
            Equal(1L, server.Cell("SELECT 1"));
        });
    }

    static void Transactions()
    {
        foreach (bool commits in new[] { false, true })
        {
            void Transact(AdomdConnection server, Action end)
            {
                using var other = Connect();
                server.Run(Create("Draft"));
                Equal((true, false), (server.Has("Draft"), other.Has("Draft")));
                end();
                Equal((commits, commits), (server.Has("Draft"), other.Has("Draft")));
                other.Run("DROP MINING STRUCTURE IF EXISTS Draft");
            }
            Check($"a transaction in statements, {commits}", server =>
            {
                server.Run("BEGIN TRANSACTION");
                Transact(server, () => server.Run(commits ? "COMMIT" : "ROLLBACK"));
            });
            Check($"an AdomdTransaction, {commits}", server =>
            {
                using var transaction = server.BeginTransaction();
                Transact(server, commits ? transaction.Commit : transaction.Rollback);
            });
        }
        Check("an error in an AdomdTransaction", server =>
        {
            using var transaction = server.BeginTransaction();
            server.Run(Create("Draft"));
            Fails<AdomdErrorResponseException>("Absent", () => server.Run("DROP MINING MODEL Absent"));
            transaction.Rollback();
            Equal(false, server.Has("Draft"));
        });
        Check("closing rolls back", server =>
        {
            using (var other = Connect())
            {
                other.Run("BEGIN TRANSACTION");
                other.Run(Create("Draft"));
            }
            server.Run(Create("Draft"));
            server.Run("DROP MINING STRUCTURE Draft");
        });
    }
}
