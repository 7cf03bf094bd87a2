"""The sizes that the readers refuse."""

#: Columns of one CSV file, or columns read from one Parquet file.
MAX_COLUMNS = 10_000

#: One CSV row, with any line breaks inside its quotes.
MAX_ROW_BYTES = 2**20

#: Different values in one text column of an ingested store. Id columns have no limit.
MAX_STORED_CATEGORIES = 2**24
