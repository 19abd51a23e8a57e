"""The stated limits on input, past which it is refused at once. docs/limits.md lists them."""

MOST_BYTES = 128 * 2**20  # of a file, unpacked
MOST_TOKENS = 4_000_000  # words and brackets, with a repeated group counted as one
MOST_LETTERS = 10_000  # of one word
MOST_NESTING = 10_000
MOST_VARIABLES = 2_000
MOST_VALUES = 2_000  # of one variable
MOST_ACTIONS = 10_000
MOST_HORIZON = 1_000_000
MOST_TABLE_ROWS = 2**22  # of a table that is filled in from Python
LARGEST_NUMBER = 1e100  # of a reward, cost or weight: sums and squares of values then stay finite

MOST_FORMULA_LENGTH = 2_000
MOST_FORMULA_NESTING = 30
MOST_EXPONENT = 1_000
MOST_BITS = 10_000  # of the numerator or denominator of an exact number

MOST_CSV_LINES = 2**20  # as in a spreadsheet
MOST_CSV_COLUMNS = 2**14
MOST_TITLE_ROWS = 100  # above the header

MOST_PROBLEMS = 100
ROW_TOLERANCE = 1e-6
