"""Reading and writing table files.

Reading is one pass, in which no stage imports another:

1. `readers.decoding`: bytes to text.
2. `readers`: text or a binary format to rows. A new format is registered there.
3. `header`: rows to named columns.
4. `typed_columns`: cells to numbers.
5. `roles`: typed columns to features and passthrough columns.

`reading.open_table` runs stages 1 to 3. The stages exchange the data classes of `table`.
"""
