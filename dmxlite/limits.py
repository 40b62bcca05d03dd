"""Every size past which dmxlite refuses work or cuts it short. docs/limits.md says what each is.

Sizes that only tune a method, or how much a screen or a report shows, are beside their code.
"""

# Statements

MOST_STATEMENT_CHARACTERS = 20_000_000
MOST_TOKENS = 1_000_000  # Each takes a few hundred bytes while the statement is parsed.
MOST_NESTING = 100
MOST_NAME_CHARACTERS = 100
MOST_PATTERN_CHARACTERS = 2_000  # At worst, matching takes this many steps for each character.
MOST_REPEATED_CHARACTERS = 8_000  # A batch's text must fit one Arrow array.

# Cases

MOST_COLUMNS = 30_000  # As in SQL Server's widest table.
MOST_MODEL_STATES = 50_000_000
MOST_BUCKETS = 1_000
LARGEST_NUMBER = 1e100  # Sums of squares of anything larger could overflow.
MOST_TEXT_BYTES = 2**31 - 1  # Arrow's text has 32-bit offsets.

# Training

MOST_ITEMSETS = 2_000_000  # The rules of more would not fit in memory.
MOST_BAYES_COUNTS = 2**24  # In one target's table, and in all that a model keeps.
MOST_CLUSTERS = 1_000
MOST_CLUSTER_FIGURES = 2**24
MOST_SEQUENCE_STATES = 500
MOST_TREE_DEPTH = 256
MOST_LEAF_CELLS = 2**22
MOST_NESTED_REGRESSORS = 32
# Memory grows with the square of the terms, and the search for a formula with their cube.
MOST_LINEAR_TERMS = 1_000
MOST_NETWORK_TARGET_STATES = 1_000
MOST_HIDDEN_NODES = 10_000
MOST_WEIGHTS = 30_000_000
MOST_LEARNER_CELLS = 2**29
MOST_FOREST_NUMBERS = 2**26
MOST_COUNT_ROWS = 10_000
MOST_COUNTED_CASES = 200_000
MOST_AUTOMATIC_CLASSES = 1_000
MOST_AUTOMATIC_INPUTS = 1_000
MOST_AUTOMATIC_STATES = 100_000
MOST_TERMS = 50_000
MOST_WORDS_READ = 2_000
MOST_SLICES = 10_000
MOST_SLICES_PER_POINT = 100
MOST_ADDED_ZEROS = 100_000_000
LONGEST_PERIOD = 400
MOST_PERIOD_HINTS = 6
MOST_EFFECT_STATES = 100
MOST_LINKED_SERIES = 1_024  # Comparing all pairs takes time that grows with their square.

# Queries and procedures

MOST_STEPS = 10_000
MOST_FORECASTS = 20_000_000
MOST_FOLDS = 256
MOST_SESSION_FOLDS = 10
MOST_ORIGINS = 1_000
MOST_SHUFFLES = 1_000
MOST_AUC_CHANCES = 2**25
MOST_HIDDEN_ITEMS = 100
MOST_REFITTED_COEFFICIENTS = 1_000
MOST_CALIBRATION_BINS = 1_000
MOST_SCATTER_POINTS = 1_000_000

# Files and catalogs

MOST_LINE_BYTES = 2**24
MOST_FILE_COLUMNS = 100_000
MOST_CELLS_PER_VALUE = 20
MOST_EMPTY_CELLS = 2**26  # Of 8 bytes each.
MOST_EMPTY_SHEET_CELLS = 2**24  # Of 32 bytes each.
MOST_INFLATION = 200
MOST_SHEET_ROWS = 1_048_576
MOST_SHEET_COLUMNS = 16_384
MOST_CELL_CHARACTERS = 32_767
MOST_WORKBOOK_BYTES = 2**30
MOST_SECONDS_WAITING = 600
MOST_SECONDS_WAITING_FOR_SELF = 5
MOST_SECONDS_IN_IDLE_TRANSACTION = 60
MOST_VERSIONS = 3
MOST_PROJECT_FILE_BYTES = 32 * 2**20
MOST_PROJECT_COLUMNS = 4_096  # As many as one SELECT can return in SQL Server.
MOST_PROJECT_VALUE_CHARACTERS = 200_000
MOST_EXPORTED_SPLITS = 250_000
MOST_PMML_TREE_DEPTH = 400  # Elements are written by recursion, which Python limits.
MOST_PMML_NESTING = 60
MOST_PMML_CALLS = 20_000  # Each is written out, so functions that call functions multiply.
MOST_PMML_ITEMS = 255
MOST_PMML_FACTORS = 10

# T-SQL on files and frames

MOST_RECURSIONS = 32_767  # The most that SQL Server's MAXRECURSION can name.
MOST_GROUPING_SETS = 4_096

# The server, and other connections without external access

MOST_SERVED_CHARACTERS = 250_000  # Parsing cannot be interrupted.
MOST_CONFINED_SQL_CHARACTERS = 20_000  # Nor can reading and translating a source's SQL.
MOST_ROWSET_CELLS = 10_000_000  # A NULL takes no room in a request, whose size is thus no bound.
MOST_REQUESTS_AT_WORK = 32
MOST_CONNECTIONS = 512
MOST_SERVED_CASES = 250_000  # A case can take three bytes of a request, and a thousand to answer.
MOST_UNWRITTEN_LOG_LINES = 100_000
MOST_HEADER_BYTES = 65_536
MOST_PIPELINED_REQUESTS = 100
MOST_SILENT_SECONDS = 20
