"""The description of the model behind a surprisal result."""

from notegram.report import formatting
from notegram.report.result_reader import StoredResult

_MEASURES = (
    "A model predicts each note from the notes before it. The note's information content (IC), or"
    " surprisal, is −log₂ of the probability that it was given: each bit halves that probability."
    " The entropy is how uncertain the prediction was before the note came."
)
_PPM = (
    "The long-term model is trained on other works and uses {ltm}; the short-term model is trained"
    " only on the melody so far and uses {stm}. Their combination favours the one with the lower"
    " entropy. Both are PPM models, as in Pearce's IDyOM."
)
_MIXTURE = (
    "The model is a mixture of n-gram models and similar passages, from other works and from the"
    " melody so far, with features of range, repetition, key and past rhythm. A small neural"
    " network corrects their weighted sum."
)


def describe_method(result: StoredResult) -> str:
    """Return a paragraph that defines the measures and the model of `result`."""
    model = _MIXTURE
    if result.settings.get("model") != "mixture":
        model = _PPM.format(**{store: _describe_bound(result, store) for store in ("ltm", "stm")})
    return formatting.join_sentences(_MEASURES, model, describe_viewpoint(result))


def get_symbol_noun(result: StoredResult) -> str:
    """Return the name of what is predicted: "token" or "note"."""
    return "token" if result.record["kinds"] == ["tokens"] else "note"


def describe_viewpoint(result: StoredResult) -> str:
    """Return a sentence that says what is predicted, or "" for tokens."""
    viewpoint = result.settings["viewpoint"]
    if get_symbol_noun(result) == "token":
        return ""
    match result.settings.get("model"):
        case "idyom":
            sources = formatting.format_list(name.strip() for name in viewpoint.split(","))
            return f"Pitch is predicted from {sources}."
        case "mixture":
            return "Pitch is predicted from the pitch, key and rhythm of earlier notes."
    return formatting.describe_viewpoint(viewpoint)


def _describe_bound(result: StoredResult, store: str) -> str:
    """Results of format 1 have only `max_order`."""
    bound = result.settings.get(f"{store}_order_bound", result.settings["max_order"])
    if bound == "none":
        return "contexts of any length"
    return f"contexts of up to {formatting.format_count(bound, get_symbol_noun(result))}"
