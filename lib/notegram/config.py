"""The options of each command. The CLI, study files and Python keywords follow these models."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from notegram.errors import NotegramError
from notegram.readers.formats import FORMATS
lazy from notegram.music import key_names, source_viewpoints, viewpoints

Mode = Literal["any", "major", "minor", "dorian", "phrygian", "lydian", "mixolydian", "locrian"]
PatternUnit = Literal["melody", "notes", "gchords", "ngca", "words", "fragments", "tokens"]
MelodyRule = Literal["auto", "lead", "parts"]


def define_option(
    default: Any, description: str, metavar: str | None = None, **settings: Any
) -> Any:
    """Return a model field with the text that `--help` shows.

    Args:
        default: The value if the option is not given.
        description: The help text.
        metavar: The placeholder for the value in the help text.
        settings: Arguments of `pydantic.Field`, such as `ge` and `le`.
    """
    return Field(
        default, description=description, json_schema_extra={"metavar": metavar}, **settings
    )


def _validate_viewpoint(name: str) -> str:
    try:
        viewpoints.parse_viewpoint(name)
    except NotegramError as error:
        raise ValueError(str(error)) from None
    return name


Viewpoint = Annotated[str, AfterValidator(_validate_viewpoint)]
_WRITTEN_HELP = "use each notehead at written pitch, without merging ties"


class Config(BaseModel):
    """An immutable set of options that rejects unknown names."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
    path_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that hold input paths, which a study file gives relative to its directory."""

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """Validate the entries of `options` that are fields of this model and are not None.

        Raises:
            NotegramError: A value is invalid. The message names its option.
        """
        values = {name: options[name] for name in cls.model_fields if options.get(name) is not None}
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            details = error.errors()[0]
            message = details["msg"].removeprefix("Value error, ")
            if details["loc"]:
                option = format_option(str(details["loc"][0]))
                message = f"{option} {details['input']!r}: {message}"
            raise NotegramError(message) from None


class ReadConfig(Config):
    """How to parse a file."""

    format: str | None = define_option(
        None, "read named files as this format, and only this format from directories", "NAME"
    )
    encoding: str | None = define_option(
        None, "the encoding of text formats; by default it is detected", "NAME"
    )

    @field_validator("format")
    @classmethod
    def _validate_format(cls, format: str | None) -> str | None:
        if format and format.lower() not in FORMATS:
            raise ValueError(f"choose from {', '.join(FORMATS)}")
        return format and format.lower()

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("unknown text encoding; examples: utf-8, cp1251, shift_jis") from None
        return encoding


class IngestConfig(ReadConfig):
    """How to build a corpus from sources."""

    path_fields: ClassVar[tuple[str, ...]] = ("metadata",)

    metadata: str | None = define_option(
        None, "add the columns of this file to the works, joined on `path`", "FILE.csv"
    )
    timeout: float = define_option(
        300, "mark a file as failed if parsing takes longer", "SECONDS", gt=0, le=10**6
    )
    prune: bool = define_option(
        False, "allow removing a whole source, or the metadata, from the corpus"
    )
    overwrite: bool = define_option(
        False, "allow replacing DIR/corpus with other sources, which removes its results"
    )


class SelectionConfig(Config):
    """Which works of a corpus to use."""

    where: str | None = define_option(
        None, 'select works by a Spark SQL condition, such as "year < 1900"', "SQL"
    )
    distinct: bool = define_option(False, "keep one of the works that have the same notes")
    deduplicate: bool = define_option(False, "keep one work of each group of near-duplicates")


class AnalysisConfig(SelectionConfig):
    """The options of every analysis."""

    seed: int = define_option(0, "the seed of all random choices", "N", ge=0, lt=2**53)


class GroupedAnalysisConfig(AnalysisConfig):
    """The options of an analysis that can compare groups of works."""

    by: str | None = define_option(
        None, "compare the groups of this column or SQL expression, such as composer", "COLUMN"
    )
    min_works: int | None = define_option(
        None, "leave out the groups of --by that have fewer works", "N", ge=1
    )

    @model_validator(mode="after")
    def _validate_grouping(self) -> Self:
        if self.min_works and self.by is None:
            raise ValueError("--min-works requires --by")
        return self


class MelodyConfig(Config):
    """Which notes form the melody."""

    melody: MelodyRule = define_option(
        "auto",
        "auto: the sung line or the predicted melody; lead: the top line of the lead part; "
        "parts: the top line of every part",
    )
    part: str | None = define_option(
        None,
        "use the top line of this part as the melody",
        "NAME_OR_NUMBER",
        coerce_numbers_to_str=True,
    )

    @model_validator(mode="after")
    def _validate_part(self) -> Self:
        if self.part is not None and not self.part.strip().lstrip("0"):
            raise ValueError(f"--part {self.part!r}: expected a part's name, or its number from 1")
        if self.part and self.melody == "parts":
            raise ValueError("--part cannot be combined with --melody parts")
        return self


class MelodyAndKeyConfig(MelodyConfig):
    """Which notes form the melody, and its key."""

    key: str | None = define_option(
        None,
        "the key of every work, such as Bb:major; `final` takes the last note as the tonic",
        "TONIC:MODE",
    )

    @field_validator("key")
    @classmethod
    def _validate_key(cls, key: str | None) -> str | None:
        if key is not None:
            key_names.parse_key(key)
        return key


class Entropy(MelodyAndKeyConfig, GroupedAnalysisConfig):
    """The options of `notegram entropy`."""

    max_order: int = define_option(4, "the longest context", "N", ge=1, le=32)
    runs: int = define_option(10, "the number of sampled shuffles", "N", ge=0, le=1000)
    mode: Mode | None = define_option(
        None, "use melodies in this mode; by default that of --key, else major for scores", "MODE"
    )
    viewpoint: Viewpoint = define_option(
        "paper", "a note's symbol: pitch, interval, duration… or a link like interval+duration"
    )


class Zipf(GroupedAnalysisConfig):
    """The options of `notegram zipf`."""

    written: bool = define_option(False, _WRITTEN_HELP)
    min_notes: int = define_option(5000, "test the tail of works of at least this size", "N", ge=0)
    tail_runs: int = define_option(1, "the number of runs of the tail test", "N", ge=1, le=1000)
    null_model: bool = define_option(False, "also measure each score with its notes shuffled")


SurprisalModel = Literal["ppm", "idyom", "mixture"]
Stores = Literal["stm", "ltm", "ltm+", "both", "both+"]
StoreSet = Literal["none", "ltm", "stm", "both"]
EscapeMethod = Literal["a", "b", "c", "d", "x"]
OrderBound = Annotated[Annotated[int, Field(ge=0, le=32)] | Literal["none"], Field()]


class SurprisalModelConfig(Config):
    """The options that define a predictive model. None selects the default of `model`."""

    model: SurprisalModel = define_option(
        "ppm", "ppm: fixed-order PPM; idyom: IDyOM's default model; mixture: the most accurate"
    )
    viewpoint: str = define_option(
        "pitch",
        "a note's symbol: pitch, interval, duration… or a link like interval+duration; with "
        "--model idyom, comma-separated sources that predict pitch",
    )
    max_order: int | None = define_option(
        None, "the longest context; by default 5, or unbounded for idyom", "N", ge=1, le=32
    )
    stores: Stores | None = define_option(
        None, "the stores behind `ic`; with +, the long-term store also learns the scored notes"
    )
    ltm_order_bound: OrderBound | None = define_option(
        None, "--max-order for the long-term store alone; none selects PPM*", "N|none"
    )
    stm_order_bound: OrderBound | None = define_option(
        None, "--max-order for the short-term store alone; none selects PPM*", "N|none"
    )
    ltm_escape: EscapeMethod | None = define_option(None, "the long-term store's escape method")
    stm_escape: EscapeMethod | None = define_option(None, "the short-term store's escape method")
    update_exclusion: StoreSet | None = define_option(None, "the stores that use update exclusion")
    exclusion: StoreSet | None = define_option(None, "the stores that use exclusion")
    ltm_stm_bias: float | None = define_option(
        None, "how strongly the store with the lower entropy is favoured", "B", ge=0, le=32
    )
    viewpoint_bias: float | None = define_option(
        None, "how strongly the source with the lower entropy is favoured", "B", ge=0, le=32
    )

    def list_model_options(self) -> list[str]:
        """Return the fields of this class whose values differ from their defaults."""
        fields = SurprisalModelConfig.model_fields
        return [name for name, field in fields.items() if getattr(self, name) != field.default]

    @model_validator(mode="after")
    def _validate_model(self) -> Self:
        if self.model == "mixture" and len(options := self.list_model_options()) > 1:
            raise ValueError(f"{format_option(options[1])} does not apply to --model mixture")
        try:
            if self.model == "idyom":
                source_viewpoints.parse_sources(self.viewpoint)
            elif "," in self.viewpoint:
                raise NotegramError("several source viewpoints require --model idyom")
            else:
                viewpoints.parse_viewpoint(self.viewpoint)
        except NotegramError as error:
            raise ValueError(f"--viewpoint {self.viewpoint!r}: {error}") from None
        return self


class Surprisal(SurprisalModelConfig, MelodyAndKeyConfig, AnalysisConfig):
    """The options of `notegram surprisal`."""

    path_fields: ClassVar = ("train", "load_model")

    folds: int = define_option(10, "the number of cross-validation folds", "N", ge=2, le=1000)
    train: list[str] = define_option(
        [], "train on this corpus, or these sources, instead of cross-validating", "CORPUS"
    )
    train_where: str | None = define_option(None, "select among the works of --train", "SQL")
    mode: Mode = define_option("any", "use melodies in this mode", "MODE")
    distributions: bool = define_option(False, "also write each note's predicted distribution")
    save_model: bool = define_option(False, "save the trained model as DIR/surprisal_model")
    load_model: str | None = define_option(
        None, "apply a saved model, instead of training or cross-validating", "PATH"
    )
    model_memory: float = define_option(
        4, "refuse a model that may need more memory per task", "GIB", gt=0, le=256
    )

    @model_validator(mode="after")
    def _validate_training(self) -> Self:
        if self.key and key_names.parse_key(self.key).tonic == key_names.FINAL:
            raise ValueError(
                "--key final depends on later notes; give TONIC:MODE, or a metadata column `tonic`"
            )
        if self.train_where and not self.train:
            raise ValueError("--train-where requires --train")
        has_folds = self.folds != type(self).model_fields["folds"].default
        if self.train and has_folds:
            raise ValueError("--folds cannot be combined with --train")
        conflicts = [name for name in self.list_model_options() if name != "stores"]
        conflicts += ["train"] * bool(self.train) + ["folds"] * has_folds
        if self.load_model and conflicts:
            raise ValueError(f"{format_option(conflicts[0])} cannot be combined with --load-model")
        return self


class Find(MelodyConfig, SelectionConfig):
    """The options of `notegram find`."""

    unit: PatternUnit | None = define_option(
        None, "the unit of the pattern; by default it follows from its syntax"
    )
    written: bool = define_option(False, _WRITTEN_HELP)


def describe_option(field: FieldInfo) -> str:
    """Return the help text of a field, followed by its default if that is a number or a string."""
    has_default = type(field.default) in (int, float, str)
    return (field.description or "") + (f" (default: {field.default})" if has_default else "")


def format_option(field_name: str) -> str:
    """Return the CLI spelling of a field, such as `--max-order` for `max_order`."""
    return f"--{field_name.replace('_', '-')}"


def suggest_choice(name: str, choices: Sequence[str]) -> str:
    """Return a hint that names the choice closest to a misspelt `name`, or else all `choices`."""
    matches = difflib.get_close_matches(name.lower(), choices, 1)
    return f"did you mean {matches[0]}?" if matches else f"choose from {', '.join(choices)}"
