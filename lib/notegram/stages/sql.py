"""Evaluates the Spark SQL in `--where` and `--by` over the columns of the works."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, DataType, NumericType

from notegram.config import suggest_choice
from notegram.errors import NotegramError
from notegram.execution.executor import Dataset
from notegram.execution.spark import SparkDataset, quote_identifier

type Expressions = Mapping[str, tuple[str, str | None]]
"""For each output column, the name of an option and its SQL, which is None if it is not set."""


def evaluate_options(
    works: Dataset, kept_columns: Sequence[str], conditions: Expressions, labels: Expressions
) -> Dataset:
    """Return `kept_columns` of `works`, and one column for each expression that is set.

    Args:
        works: A dataset of the Spark executor.
        kept_columns: The names of the columns to copy.
        conditions: Expressions that must be boolean.
        labels: Expressions of any type, which are cast to strings.
    """
    assert isinstance(works, SparkDataset)
    dataframe = works.to_dataframe()
    columns = [F.col(quote_identifier(name)) for name in kept_columns]
    fields = list(map(works.schema.field, kept_columns))
    for name, (option, expression) in conditions.items():
        if expression is not None:
            if _get_data_type(dataframe, expression, option) != BooleanType():
                raise NotegramError(
                    f'{option} {expression!r} is not a boolean condition, such as "year < 1900"'
                )
            columns.append(F.expr(expression).alias(name))
            fields.append(pa.field(name, pa.bool_()))
    for name, (option, expression) in labels.items():
        if expression is not None:
            _get_data_type(dataframe, expression, option)
            columns.append(F.expr(expression).cast("string").alias(name))
            fields.append(pa.field(name, pa.string()))
    return works.with_dataframe(dataframe.select(*columns), pa.schema(fields))


def is_numeric(works: Dataset, expression: str, option: str) -> bool:
    """Return whether `expression`, the value of `option`, has a numeric type on `works`."""
    assert isinstance(works, SparkDataset)
    return isinstance(_get_data_type(works.to_dataframe(), expression, option), NumericType)


def _get_data_type(works: DataFrame, expression: str, option: str) -> DataType:
    """Return the type of `expression`, or raise a one-line error that names `option`."""
    try:
        # The second column makes an aggregate expression an error.
        return works.select("work_id", F.expr(expression)).schema[1].dataType
    except AnalysisException as error:
        message = str(error).strip().splitlines()[0].partition("SQLSTATE")[0].split("] ", 1)[-1]
        if (error.getCondition() or "").startswith("UNRESOLVED_COLUMN"):
            name = (error.getMessageParameters() or {})["objectName"].strip("`")
            suggestion = suggest_choice(name, works.columns)
            message = f"no column {name!r} (string literals need 'quotes'); {suggestion}"
        raise NotegramError(f"{option} {expression!r}: {message.strip()}") from None
