import numpy as np
import pytest

from beamtwin.common.errors import InputError
from beamtwin.learning import training
from beamtwin.learning.catalogue import resolve_model
from beamtwin.learning.training import fit


def top1(predictor, data):
    ranked = predictor.ranked(data)[:, 0]
    return np.mean((ranked == data.beam)[ranked >= 0])


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("beamnet", 0.95),
        ("beamnet-position", 0.95),
        ("beamnet-history@0.5", 0.85),
        ("bbox-mlp", 0.85),
        ("bbox-mlp3", 0.85),
        ("position-mlp", 0.85),
        ("mask-lenet", 0.75),
        ("knn", 0.9),
        ("knn-position", 0.9),
        ("power-kernel", 0.9),
    ],
)
def test_each_model_learns_a_toy_street(trained, parts, name, least):
    assert top1(trained(name), parts[2]) >= least


def test_majority_ranks_beams_by_their_counts(trained, parts):
    counts = np.bincount(np.concatenate([parts[0].beam, parts[1].beam]), minlength=16)
    assert counts[trained("majority").ranked(parts[2])[0]].tolist() == sorted(counts, reverse=True)[:5]


def test_the_networks_have_their_stated_sizes(make_toy):
    data = make_toy(passes=2, beams=64)
    sizes = {name: fit(name, data, effort=0).parameters for name in ("bbox-mlp", "mask-lenet", "beamnet-history")}
    assert sizes["bbox-mlp"] == 5 * 175 + 176 * 175 + 176 * 64
    assert sizes["mask-lenet"] == 26 * 6 + 151 * 16 + 2 * 22 + 401 * 120 + 121 * 84 + 85 * 64
    assert sizes["beamnet-history"] <= 15_000


@pytest.mark.parametrize("name", ["beamnet", "bbox-mlp"])
def test_a_seed_fixes_the_model(parts, name):
    first, again, other = (fit(name, parts[0], seed=seed, effort=0.1).probabilities(parts[2]) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("name", ["beamnet", "power-kernel"])
def test_with_labels_alone_no_power_is_read(parts, name):
    train, _, test = parts
    scrambled = train.replace(power=train.power[::-1], beam=train.beam)
    predictor = fit(name, scrambled, supervision="labels")
    without = fit(name, train.replace(power=np.full_like(train.power, np.nan), beam=train.beam))
    assert np.array_equal(predictor.probabilities(test), without.probabilities(test))
    assert without.training["supervision"] == "labels"
    assert top1(predictor, test) > 0.85


@pytest.mark.parametrize("name", ["beamnet", "beamnet-position", "knn", "power-kernel", "majority"])
def test_one_frame_is_enough_to_fit(toy, name):
    assert top1(fit(name, toy.subset(7)), toy.subset(7)) == 1


def test_beamnet_needs_no_order_among_the_beams(toy):
    shuffled = toy.replace(power=toy.power[:, np.random.default_rng(0).permutation(16)])
    assert top1(fit("beamnet", shuffled.subset(toy.pass_id < 16)), shuffled.subset(toy.pass_id >= 16)) > 0.9


def test_fine_tuning_on_five_frames_corrects_a_turned_array(trained, toy):
    turned = toy.replace(power=np.roll(toy.power, 1, axis=1))
    start, shots, test = trained("beamnet"), turned.subset([5, 50, 75, 100, 140]), turned.subset(toy.pass_id >= 16)
    tuned = fit("beamnet", shots, start_from=start)
    assert top1(start, test) < 0.1
    assert top1(tuned, test) > 0.75
    assert set(tuned.seen) == {*start.seen, *shots.frame_id}


@pytest.mark.parametrize("name", ["beamnet", "power-kernel"])
def test_probabilities_are_calibrated_and_sets_keep_their_confidence(make_toy, name):
    train, test = (make_toy(passes=passes, beams=64, noise_db=0.15, seed=passes) for passes in (40, 100))
    predictor = fit(name, train)
    probabilities = predictor.probabilities(test)
    assert probabilities.max(axis=1).mean() == pytest.approx(top1(predictor, test), abs=0.04)
    for confidence in (0.8, 0.95):
        sets = predictor.beam_sets(probabilities, confidence)
        assert confidence <= sets[np.arange(len(test)), test.beam].mean() < confidence + 0.06
        assert sets.sum(axis=1).mean() < 4


def test_without_held_out_frames_a_set_is_every_beam(toy):
    probabilities = np.array([[0.1, 0.6, 0.05, 0.25], [np.nan] * 4])
    sets = fit("bbox-mlp", toy, effort=0.02).beam_sets(probabilities, 0.9)
    assert sets.tolist() == [[True] * 4, [False] * 4]


@pytest.mark.parametrize("ahead_s", [0, 0.5])
def test_history_reads_nothing_newer_than_it_may(toy, ahead_s):
    model = resolve_model(f"beamnet-history@{ahead_s}")
    frame = np.flatnonzero((toy.pass_id == 3) & np.isclose(toy.time, 2))[0]
    allowed = (toy.pass_id == 3) & (toy.time <= 2 - ahead_s + 1e-9)
    blanked = toy.replace(box=np.where(allowed[:, None], toy.box, 0.5))
    assert np.array_equal(model.read(toy)[frame], model.read(blanked)[frame])
    assert model.read(toy)[frame, 0, -1] == pytest.approx(ahead_s)
    assert np.array_equal(model.present(toy), toy.time >= ahead_s - 1e-9)


def test_a_large_dataset_is_sampled_but_all_of_it_counts_as_seen(toy, monkeypatch):
    monkeypatch.setattr(training, "MAX_FRAMES", 100)
    predictor = fit("knn", toy)
    assert (predictor.training["train_frames"], len(predictor.seen)) == (100, len(toy))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("beamnot", {}, "Did you mean 'beamnet'"),
        ("beamnet-history@3", {}, "at most 1 s"),
        ("no_such_module:net", {}, "module:attribute"),
        ("knn", {"supervision": "all"}, "powers or labels"),
        ("knn", {"device": "tpu"}, "auto, cpu"),
        ("knn", {"input": "mask"}, "one box or one position"),
        (3, {}, "is no model"),
    ],
)
def test_a_wrong_call_is_explained(toy, model, options, message):
    with pytest.raises(InputError, match=message):
        fit(model, toy, **options)


def test_data_without_the_input_is_explained(toy):
    with pytest.raises(InputError, match="label and the box"):
        fit("beamnet", toy.replace(box=np.full_like(toy.box, np.nan)))
    with pytest.raises(InputError, match="no time stamps"):
        fit("beamnet-history", toy.replace(time=np.full(len(toy), np.nan)))
