"""From the options of `notegram surprisal` to a predictive model."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from notegram.algorithms.context_tree import MelodyLayout
from notegram.algorithms.ppm import PpmModel, PpmSettings, Predictions
from notegram.algorithms.ppm_smoothing import ESCAPE_METHODS, UNBOUNDED, StoreSettings
from notegram.config import SurprisalModelConfig
from notegram.errors import NotegramError
from notegram.music import source_viewpoints, viewpoints
from notegram.music.encoding import Encoding
from notegram.music.note_attributes import OCTAVE_SIZES, AttributedNotes, get_attributes
lazy from notegram.algorithms.mixture import MixtureModel
lazy from notegram.algorithms.mixture_network import Weights

_PPM_DEFAULTS: dict[str, Any] = {
    "max_order": 5,
    "stores": "both",
    "ltm_escape": "c",
    "stm_escape": "c",
    "update_exclusion": "none",
    "exclusion": "both",
    "ltm_stm_bias": 7,
    "viewpoint_bias": 2,
}
_IDYOM_CHANGES = {
    "max_order": None,
    "stores": "both+",
    "stm_escape": "x",
    "update_exclusion": "stm",
}
_DEFAULTS = {"ppm": _PPM_DEFAULTS, "idyom": _PPM_DEFAULTS | _IDYOM_CHANGES}

# Upper estimates of a task's peak memory per note.
_BYTES_PER_NOTE = 30
_BYTES_PER_ATTRIBUTED_NOTE = 210
_BYTES_PER_PREDICTED_NOTE = 90
_BYTES_PER_TREE_POSITION = 100
_BYTES_PER_MIXTURE_NOTE = 1400


class Model(Protocol):
    def predict_notes(self, notes: slice, keep_distributions: bool) -> Iterator[Predictions]:
        """Predict the lines at `notes` from all the other melodies."""


def apply_model_defaults[ConfigType: SurprisalModelConfig](config: ConfigType) -> ConfigType:
    """Return `config` with the defaults of its `model` in place of the options that are None."""
    if config.model not in _DEFAULTS:
        return config
    defaults = _DEFAULTS[config.model]
    order_bound = config.max_order or defaults["max_order"] or "none"
    defaults = defaults | {"ltm_order_bound": order_bound, "stm_order_bound": order_bound}
    update = {name: value for name, value in defaults.items() if getattr(config, name) is None}
    return config.model_copy(update=update)


def get_target_viewpoint(config: SurprisalModelConfig) -> str:
    """Return the viewpoint whose symbols the model predicts."""
    return config.viewpoint if config.model == "ppm" else "pitch"


def adapt_encoding(config: SurprisalModelConfig, encoding: Encoding) -> Encoding:
    """Return `encoding` with causal keys, and with the attributes that the model reads.

    Raises:
        NotegramError: Works of `encoding.kind` lack something that the model reads.
    """
    attributes: tuple[viewpoints.Viewpoint, ...] = ()
    if config.model == "mixture" and encoding.kind != "score":
        raise NotegramError(
            f"--model mixture needs pitches in semitones and rhythm, which works of kind "
            f"{encoding.kind} lack; use --model idyom"
        )
    if (sources := _get_sources(config)) != [None] or config.model == "mixture":
        for names in filter(None, sources):
            viewpoints.get_required_columns("+".join(names), encoding.kind)
        attributes = get_attributes(encoding.kind)
    return replace(encoding, causal_keys=True, attributes=attributes)


def check_model_memory(
    config: SurprisalModelConfig, note_count: int, predicted_count: int, max_gib: float
) -> None:
    """Raise if a task may need more than `max_gib` GiB.

    Its model holds `note_count` notes, of which it predicts `predicted_count`.
    """
    sources = _get_sources(config)
    note_size = _BYTES_PER_NOTE if sources == [None] else _BYTES_PER_ATTRIBUTED_NOTE
    note_size += len(sources) * _BYTES_PER_TREE_POSITION
    note_size = _BYTES_PER_MIXTURE_NOTE if config.model == "mixture" else note_size
    note_size += _BYTES_PER_PREDICTED_NOTE * predicted_count // max(note_count, 1)
    if note_count > (max_note_count := int(max_gib * 2**30 / note_size)):
        raise NotegramError(
            f"each task would hold a model of {note_count:,} notes, but --model-memory "
            f"{max_gib:g} allows {max_note_count:,}; --train on fewer works, or raise it"
        )


def create_model(
    config: SurprisalModelConfig,
    kind: str,
    notes: AttributedNotes,
    layout: MelodyLayout,
    weights: dict[str, list[float]] | None = None,
) -> Model:
    """Build the model that `config`, from `apply_model_defaults`, selects for `notes` of `kind`.

    `weights` fixes the mixture's weights, which are otherwise fitted for each fold.
    """
    alphabet = notes.alphabets["symbol"]
    if config.model == "mixture":
        fixed_weights = Weights.from_lists(weights) if weights else None
        return MixtureModel(notes.columns, alphabet, layout, fixed_weights)
    targets = np.searchsorted(alphabet, notes.columns["symbol"])
    projections = [
        source_viewpoints.build_projection(names, notes, OCTAVE_SIZES[kind]) if names else None
        for names in _get_sources(config)
    ]
    options = config.model_dump()
    stores = [
        StoreSettings(
            UNBOUNDED if (bound := options[f"{store}_order_bound"]) == "none" else bound,
            ESCAPE_METHODS[options[f"{store}_escape"]],
            config.update_exclusion in (store, "both"),
            config.exclusion in (store, "both"),
        )
        for store in ("ltm", "stm")
    ]
    settings = PpmSettings(
        stores[0], stores[1], options["stores"], options["ltm_stm_bias"], options["viewpoint_bias"]
    )
    return PpmModel(targets, len(alphabet), layout, settings, projections)


def _get_sources(config: SurprisalModelConfig) -> list[list[str] | None]:
    """Return the components of each source viewpoint; None is the target viewpoint itself."""
    if config.model != "idyom":
        return [None]
    sources = source_viewpoints.parse_sources(config.viewpoint)
    return [None if set(names) == {"pitch"} else names for names in sources]
