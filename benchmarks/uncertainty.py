"""How often 95% intervals and beam sets hold. Prints Markdown tables, in about two minutes.

Each preset is simulated once, as a large population of passes. Small studies are drawn from it again and again.
"""

import argparse
import logging
from collections import defaultdict

import numpy as np
from harness import markdown

from beamtwin.analysis.scoring import gain_columns, score_row
from beamtwin.learning.scores import rank
from beamtwin.learning.training import fit
from beamtwin.sim.data.splits import make_splits
from beamtwin.sim.generation import simulate

STUDY_PASSES = 45
SCORES = ("top1", "top5", "top1_nlos", "power_loss_db", "morais_loss_db", "rate", "gain_top1", "gain_top1_nlos")
SET_MODELS = ("beamnet", "bbox-mlp", "knn", "power-kernel", "knn-position", "majority")


def draw_passes(data, count, rng, replace=True):
    """The frame numbers of `count` passes, and those frames with the passes numbered anew."""
    chosen = rng.choice(np.unique(data.pass_id), count, replace=replace)
    starts, ends = np.searchsorted(data.pass_id, chosen), np.searchsorted(data.pass_id, chosen, "right")
    frames = np.concatenate([np.arange(start, end) for start, end in zip(starts, ends, strict=True)])
    return frames, data.subset(frames).replace(pass_id=np.repeat(np.arange(count), ends - starts))


def in_memory(data):
    names = ("power", "true_power", "beam", "box", "position", "snr_db")
    return data.replace(**{name: data.column(name) for name in names})


def row_of(ours, theirs, test, folded=False):
    return score_row(ours, test, folded) | gain_columns(ours[None], theirs[None], test, folded)


def held(rows, truth, drawn_share=0.0):
    """For each score, the per cent of its intervals that hold the truth.

    drawn_share: of the population, if that is drawn without replacement. Studies then vary less than they would in an
    endless one, and their intervals are narrowed to match.
    """
    cells = []
    for key in SCORES:
        found = np.array([[row[key], row[f"{key}_low"], row[f"{key}_high"]] for row in rows])
        mean, low, high = found[np.isfinite(found).all(axis=1)].T
        error = (truth[key] - mean) / np.sqrt(1 - drawn_share)
        inside = (low - mean <= error) & (error <= high - mean)
        cells.append(f"{100 * inside.mean():.0f}" if 4 * len(mean) > len(rows) else "-")
    return cells


def fixed_models(data, draws, rng):
    """Two models are trained once. The truth is their score on all other passes, of which each study tests a few."""
    train, rest = data.subset(data.pass_id < STUDY_PASSES), data.subset(data.pass_id >= STUDY_PASSES)
    ours, theirs = (fit(name, train).ranked(rest) for name in ("power-kernel", "knn"))
    truth = row_of(ours, theirs, rest)
    for count in (2, 3, 5, 15):
        studies = (draw_passes(rest, count, rng) for _ in range(draws))
        rows = [row_of(ours[frames], theirs[frames], test) for frames, test in studies]
        yield f"{count} test passes", held(rows, truth)


def lookup(train, test, bins):
    """A model that trains in no time: the beams by how often they were best in each strip of the image."""
    counts = np.zeros((bins + 1, train.num_beams))
    seen = train.subset(np.isfinite(train.box[:, 0]))
    np.add.at(counts, ((seen.box[:, 0] * bins).astype(int), seen.beam), 1)
    ranked = rank(counts)[(np.nan_to_num(test.box[:, 0]) * bins).astype(int)]
    return np.where(np.isnan(test.box[:, :1]), -1, ranked)


def trained_anew(data, draws, rng):
    """Each study draws its own passes, and trains on them. The truth is the mean score of all the studies."""
    for title, folds in ((f"{STUDY_PASSES} passes, default split", None), (f"{STUDY_PASSES} passes, 5 folds", 5)):
        rows = []
        for _ in range(draws):
            study = draw_passes(data, STUDY_PASSES, rng, replace=False)[1]
            splits = make_splits(study, folds=folds)
            parts = [(study.subset(np.union1d(one.train, one.val)), study.subset(one.test)) for one in splits]
            ours, theirs = (np.concatenate([lookup(*part, bins) for part in parts]) for bins in (128, 64))
            test = study.subset(np.concatenate([one.test for one in splits]))
            rows.append(row_of(ours, theirs, test, folded=bool(folds)))
        truth = {key: np.nanmean([row[key] for row in rows]) for key in SCORES}
        truth["morais_loss_db"] = 10 * np.log10(np.mean([10 ** (row["morais_loss_db"] / 10) for row in rows]))
        yield title, held(rows, truth, rows[0]["test_passes"] / len(np.unique(data.pass_id)))


def beam_sets(data, draws, rng):
    """Each cell: the per cent of new frames whose 95% set holds the best beam, and the sets' median size."""
    for count in (3, 8, 20, STUDY_PASSES):
        found = defaultdict(list)
        for _ in range(draws):
            frames, study = draw_passes(data, count, rng, replace=False)
            new = data.subset(np.delete(np.arange(len(data)), frames)[::4])
            (split,) = make_splits(study)
            for name in SET_MODELS:
                predictor = fit(name, study.subset(split.train), study.subset(split.val))
                seen = new.subset(predictor.model.present(new))
                sets = predictor.beam_sets(predictor.probabilities(seen), 0.95)
                found[name].append([100 * sets[np.arange(len(seen)), seen.beam].mean(), sets.sum(axis=1).mean()])
        results = [np.transpose(found[name]) for name in SET_MODELS]
        yield f"{count} passes", [f"{share.mean():.1f} ({np.median(size):.0f})" for share, size in results]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", default="street,blockage")
    parser.add_argument("--frames", type=int, default=16_000, help="The size of each population.")
    parser.add_argument("--draws", type=int, default=400, help="Studies for each line of intervals.")
    parser.add_argument("--set-draws", type=int, default=4, help="Trainings for each cell of beam sets.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(options.seed)
    intervals, sets = [], []
    for name in options.presets.split(","):
        data = simulate(name, frames=options.frames, seed=options.seed, images=False, workers=1)
        data = in_memory(data.subset(data.beam >= 0))
        for study in (trained_anew, fixed_models):
            intervals += [[f"`{name}`, {title}", *cells] for title, cells in study(data, options.draws, rng)]
        sets += [[f"`{name}`, {title}", *cells] for title, cells in beam_sets(data, options.set_draws, rng)]
    print(markdown(["Study", *(f"`{key}`" for key in SCORES)], intervals), end="\n\n")
    print(markdown(["Trained on the default split of", *(f"`{name}`" for name in SET_MODELS)], sets))


if __name__ == "__main__":
    main()
