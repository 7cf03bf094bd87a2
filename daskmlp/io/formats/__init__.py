"""The formats of table files. Each `Table` in a module here is found by itself."""
