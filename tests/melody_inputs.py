"""Input for the tests of the melody model."""

from hypothesis import strategies as st

from notegram.music import melody
from notegram.music.score_batch import batch_scores
from score_factories import Note, make_score

random_notes = st.lists(
    st.builds(
        Note,
        onset=st.integers(0, 40),
        duration=st.sampled_from([1, 2, 3, 50]),
        pitch=st.sampled_from(["C0", "C3", "G3", "C4", "D4", "E4", "E5", "B9"]),
        part=st.sampled_from([1, 2, 3, 5, 900]),
        flags=st.just(0),
        voice=st.just(1),
    ),
    min_size=1,
    max_size=90,
)


def get_work_notes(notes, **score_fields):
    (batch,) = batch_scores([make_score(notes, **score_fields)])
    return melody.get_work_notes(batch.notes, batch.scores[0])
