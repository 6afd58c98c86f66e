"""The tables of the Zipf analysis. docs/zipf.md describes each column."""

import pyarrow as pa

UNITS = ["notes", "gchords", "words", "fragments", "tokens", "ngca"]
MODELS = ["real", "shuffled"]
POOL_KEYS = ["group", "kind", "unit", "model"]


def _create_float_fields(*names: str) -> list[pa.Field]:
    return [pa.field(name, pa.float64()) for name in names]


def _create_list_field(name: str, **fields: pa.DataType) -> pa.Field:
    return pa.field(name, pa.list_(pa.struct(fields)))


TAIL_SCHEMA = pa.schema(
    [
        *_create_float_fields("gamma_hill", "gamma_moment", "gamma_kernel"),
        ("power_law", pa.string()),
        ("pass_share", pa.float64()),
        ("tail_types", pa.int64()),
    ]
)
"""The columns that are null unless the work or pool has `min_notes` notes."""

LIKELIHOOD_SCHEMA = pa.schema(
    [
        ("mle_xmin", pa.int64()),
        ("mle_types", pa.int64()),
        *_create_float_fields("mle_alpha"),
        *_create_float_fields("lognormal_mu", "lognormal_sigma", "lognormal_llr", "lognormal_p"),
        *_create_float_fields("stretched_log_lambda", "stretched_beta"),
        *_create_float_fields("stretched_llr", "stretched_p"),
        ("mle_favoured", pa.string()),
    ]
)
"""The fields of `LikelihoodComparison`. They too are null for an untested work or pool."""

FIT_SCHEMA = pa.schema(
    [
        ("tokens", pa.int64()),
        ("types", pa.int64()),
        *_create_float_fields("z", "z_se", "rz", "rz_se", "zm_f1", "zm_rss"),
        *_create_float_fields("xi", "xi_se", "r0", "r0_se", "se_f1", "se_rss"),
        ("better_fit", pa.string()),  # zipf_mandelbrot or stretched_exponential
        *_create_float_fields("gamma", "heaps_nu"),
        *TAIL_SCHEMA,
    ]
)

SPECTRUM_FIELD = _create_list_field("spectrum", frequency=pa.int64(), types=pa.int64())
LENGTHS_FIELD = _create_list_field("lengths", length=pa.int64(), tokens=pa.int64())
HEAPS_FIELD = _create_list_field("heaps", tokens=pa.int64(), types=pa.int64())
VOCABULARY_FIELD = _create_list_field(
    "vocabulary", token=pa.string(), length=pa.int64(), count=pa.int64()
)

UNIT_SCHEMA = pa.schema(
    [
        ("work_id", pa.int64()),
        ("unit", pa.string()),
        ("model", pa.string()),
        *FIT_SCHEMA,
        *LIKELIHOOD_SCHEMA,
        SPECTRUM_FIELD,
        LENGTHS_FIELD,
        HEAPS_FIELD,
        VOCABULARY_FIELD,
    ]
)
"""One row per work, unit and model."""

WORK_SCHEMA = pa.schema(
    {
        "chunk": pa.int32(),
        "source": pa.string(),
        "work": pa.int32(),
        "title": pa.string(),
        "composer": pa.string(),
        "group": pa.string(),
        "kind": pa.string(),
        "sample_key": pa.int64(),
    }
)
"""The columns of a work that are copied to each of its rows."""

MEASURE_SCHEMA = pa.schema([*WORK_SCHEMA, *UNIT_SCHEMA])
VOCABULARY_SCHEMA = pa.schema(map(MEASURE_SCHEMA.field, [*POOL_KEYS, "vocabulary"]))

POOL_SCHEMA = pa.schema(
    [
        *((key, pa.string()) for key in POOL_KEYS),
        *FIT_SCHEMA,
        *LIKELIHOOD_SCHEMA,
        SPECTRUM_FIELD,
        LENGTHS_FIELD,
        VOCABULARY_FIELD.with_name("commonest"),
    ]
)
