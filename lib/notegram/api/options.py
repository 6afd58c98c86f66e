"""The types of the functions' keyword arguments. `notegram.config` defines their meaning."""

import os
from typing import Literal, TypedDict

from notegram.config import (
    EscapeMethod,
    MelodyRule,
    Mode,
    PatternUnit,
    Stores,
    StoreSet,
    SurprisalModel,
)

type Path = str | os.PathLike[str]


class EngineOptions(TypedDict, total=False):
    master: str
    partitions: int


class ReadOptions(EngineOptions, total=False):
    format: str
    encoding: str
    metadata: Path
    timeout: float


class IngestOptions(ReadOptions, total=False):
    prune: bool


class SelectionOptions(ReadOptions, total=False):
    where: str
    distinct: bool
    deduplicate: bool
    scratch_directory: Path


class AnalysisOptions(SelectionOptions, total=False):
    seed: int


class GroupedAnalysisOptions(AnalysisOptions, total=False):
    by: str
    min_works: int


class MelodyOptions(TypedDict, total=False):
    melody: MelodyRule
    part: str | int


class MelodyAndKeyOptions(MelodyOptions, total=False):
    key: str


class EntropyOptions(MelodyAndKeyOptions, GroupedAnalysisOptions, total=False):
    max_order: int
    runs: int
    mode: Mode
    viewpoint: str


class ZipfOptions(GroupedAnalysisOptions, total=False):
    written: bool
    min_notes: int
    tail_runs: int
    null_model: bool


class SurprisalOptions(MelodyAndKeyOptions, AnalysisOptions, total=False):
    max_order: int
    folds: int
    train_where: str
    model: SurprisalModel
    stores: Stores
    ltm_order_bound: int | Literal["none"]
    stm_order_bound: int | Literal["none"]
    ltm_escape: EscapeMethod
    stm_escape: EscapeMethod
    update_exclusion: StoreSet
    exclusion: StoreSet
    ltm_stm_bias: float
    viewpoint_bias: float
    distributions: bool
    save_model: bool
    load_model: Path
    model_memory: float
    mode: Mode
    viewpoint: str


class FindOptions(MelodyOptions, SelectionOptions, total=False):
    unit: PatternUnit
    written: bool
