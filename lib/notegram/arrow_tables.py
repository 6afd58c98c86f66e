"""Operations that pyarrow's tables lack."""

import pyarrow as pa


def replace_column(table: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Return `table` with `values` in place of the column `name`."""
    return table.set_column(table.column_names.index(name), name, values)
