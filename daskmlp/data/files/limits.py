"""The sizes that the readers aim for, and those that they refuse."""

#: What one partition should take in memory.
PARTITION_BYTES = 32 * 2**20

#: Columns of one CSV file, or columns read from one Parquet file.
MAX_COLUMNS = 10_000

#: One CSV row, with any line breaks inside its quotes.
MAX_ROW_BYTES = 2**20

#: Different values in one text column of an ingested store. Id columns have no limit.
MAX_STORED_CATEGORIES = 1_000_000
