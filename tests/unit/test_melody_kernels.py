"""The compiled parts of the melody model, compared with their definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import melody_training
from melody_inputs import get_work_notes, random_notes
from notegram.music import melody_decoding, melody_features, melody_model, melody_network
from notegram.music.melody_model import NETWORK_NAMES
from notegram.music.note_graph import MESSAGE_SIZE
from notegram.music.note_groups import NoteGroups
from notegram.music.note_kernel import MAX_INTERPRETED_NOTES, NoteKernel
from reference.melody_features import ReferencePassage
from score_factories import make_melody

random_keys = st.lists(st.integers(0, 40) | st.just(2**43 - 1), min_size=1, max_size=30)


@pytest.fixture(scope="module", autouse=True)
def use_compiled_kernels():
    NoteKernel.note_count += MAX_INTERPRETED_NOTES + 1


@settings(max_examples=25)
@given(random_notes, st.sampled_from(NETWORK_NAMES))
def test_interpreted_model_equals_compiled_model(notes, network_name):
    notes = get_work_notes(notes)

    def run_model():
        prediction = melody_model.predict_melody(notes, 2, network_name)
        is_melody = melody_decoding.decode_melody(notes, prediction)
        return prediction.note_probabilities.tolist(), is_melody.tolist()

    compiled = run_model()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(NoteKernel, "note_count", 0)
        assert run_model() == compiled


@given(random_keys, st.integers(0, 3), st.integers(-4, 0), st.integers(0, 4))
def test_note_groups_match_definition(keys, low_bits, first, last):
    groups = NoteGroups(np.array(keys), low_bits)
    order = sorted(range(len(keys)), key=keys.__getitem__)
    labels = sorted({key >> low_bits for key in keys})
    indices = [labels.index(key >> low_bits) for key in keys]
    assert groups.order.tolist() == order
    for row, index in enumerate(indices):
        members = [other for other in order if indices[other] == index]
        position = members.index(row)
        assert order[slice(*groups.bounds[:, row])] == members
        window = members[max(position + first, 0) : position + last + 1]
        assert order[slice(*groups.get_note_range(first, last)[:, row])] == window
        window = [other for other in order if first <= indices[other] - index <= last]
        assert order[slice(*groups.get_group_range(first, last)[:, row])] == window
        for distance in (first, last):
            expected = dict(enumerate(members)).get(position + distance, row)
            assert groups.get_neighbor(distance)[row] == expected


@given(random_keys, random_keys, st.integers(-9, 9))
def test_find_nearest_matches_exhaustive_search(keys, queries, shift):
    rows, errors = NoteGroups(np.array(keys)).find_nearest(NoteGroups(np.array(queries)), shift)
    for row, error, query in zip(rows, errors, queries, strict=True):
        nearest = min(keys, key=lambda key: (abs(key - query - shift), -key))
        assert (keys[row], error) == (nearest, nearest - query - shift)


@settings(max_examples=25)
@given(random_notes)
def test_compute_features_matches_definition(notes):
    notes = get_work_notes(notes, part_names={1: "Violin 1", 2: "Violin 2", 5: "Melody"})
    reference = ReferencePassage(notes)
    features = melody_features.compute_features(notes, melody_features.link_notes(notes))
    expected = [reference.compute_features(note) for note in reference.notes]
    np.testing.assert_allclose(features[:-10].T, expected, atol=1e-5)


@settings(max_examples=20)
@given(random_notes, st.sampled_from(NETWORK_NAMES), st.sampled_from([8, 24, 64]))
def test_gather_messages_matches_definition_and_scatter_is_its_transpose(notes, network_name, size):
    graph = melody_model.build_graph(get_work_notes(notes), 2, network_name)
    generator = np.random.default_rng(0)
    hidden = generator.random((len(notes), size), np.float32)
    expected = [hidden]
    for index, ranges in zip(graph.order_indices, graph.ranges, strict=True):
        channels = (index * MESSAGE_SIZE + np.arange(MESSAGE_SIZE)) % size
        values = hidden[graph.orders[index]][:, channels]
        expected.append([values[start:stop].mean(axis=0) for start, stop in ranges.T])
    messages = melody_network.gather_messages(hidden, graph)
    assert np.isfinite(graph.features).all()
    np.testing.assert_allclose(messages, np.hstack(expected), atol=1e-4)
    gradient = generator.random(messages.shape, np.float32)
    scattered = melody_training.scatter_messages(gradient, graph, size)
    assert (messages * gradient).sum() == pytest.approx((hidden * scattered).sum(), rel=1e-4)


def test_compute_gradients_matches_finite_differences():
    notes = get_work_notes(make_melody("C5 D5 E5 C5 G5 F5") + make_melody("C3 G3 C3 E3", part=2))
    graph, generator = melody_model.build_graph(notes, 2, "ensemble"), np.random.default_rng(0)
    weights = melody_training.initialize_weights(
        graph, melody_training.NETWORKS["ensemble"], generator
    )
    target = generator.random((len(notes.part), len(melody_training.OUTPUT_WEIGHTS)))
    gradients = melody_training.compute_gradients(graph, target, weights)

    def compute_loss(index, step):
        layers = [*weights[:index], weights[index] + step * gradients[index], *weights[index + 1 :]]
        logits = melody_network.run_network(graph, layers)[-1].astype(float)
        losses = np.logaddexp(0, logits) - target * logits
        return losses.mean(axis=0) @ melody_training.OUTPUT_WEIGHTS

    for index, gradient in enumerate(gradients):
        slope = (compute_loss(index, 0.01) - compute_loss(index, -0.01)) / 0.02
        assert slope == pytest.approx((gradient**2).sum(), rel=0.03)
