"""Handover that foresees each link's outages, and plans the stations of the next frames."""

import numpy as np
from scipy.special import expit

from beamtwin.learning.handover.cells import Links
from beamtwin.learning.handover.loop import Handover, Interruptions, Report
from beamtwin.sim.link.rates import nr_rate

HORIZON = 8
"""Frames that are planned."""
PAST = (0, 1, 2, 4)
"""The measurements that are read, in frames before the present."""
HANDOVER_COST = 0.2
"""A handover must save this many frames of outage beyond its own interruption, which keeps doubt from causing any."""
RATE_WORTH = 0.02
"""One more bit/s/Hz for a frame is worth this many frames of outage."""
HIDDEN = 48
STEPS, BATCH, RATE, DECAY = 400, 256, 0.02, 3e-4


class Proactive(Handover):
    """A small network gives each link's chance of an outage in each of the next frames, from its recent SNR and from
    what its camera sees coming. The user moves when the best plan for those frames starts at another station."""

    name = "proactive"
    uses_sensors = True

    def fit(self, links: Links, interruptions: Interruptions) -> None:
        self.interruptions = interruptions
        inputs, outages = [], []
        for rows in links.cells.passes:
            steps = np.arange(len(rows))[:, None]
            past = links.snr_db[rows][np.maximum(steps - PAST, 0)]
            cover = links.cells.cover[rows] if self.uses_sensors else None
            inputs.append(_inputs(past, cover).reshape(rows.size, -1))
            ahead = rows[np.minimum(steps + np.arange(1, HORIZON + 1), len(rows) - 1)]
            outages.append(~links.usable[ahead].swapaxes(1, 2).reshape(rows.size, HORIZON))
        self.layers = _train(np.concatenate(inputs), np.concatenate(outages))

    def reset(self) -> None:
        self.measured: list[list[float]] = []

    def step(self, report: Report) -> int:
        self.measured = [report.snr_db, *self.measured[: max(PAST)]]
        past = np.array([self.measured[min(age, len(self.measured) - 1)] for age in PAST])
        first, first_bias, last, last_bias = self.layers
        hidden = _inputs(past, report.cover if self.uses_sensors else None) @ first + first_bias
        chance = expit(hidden * expit(hidden) @ last + last_bias)

        ahead = np.zeros(len(chance))
        """By station: the frames in outage that the best plan from there expects, less what its rate is worth."""
        rate = nr_rate(10 ** (past.mean(axis=0) / 10))
        for out in chance.T[::-1]:
            ahead = (
                out
                - RATE_WORTH * (1 - out) * rate
                + np.minimum(ahead, ahead.min() + self._cost(out, report.duration_s))
            )
        cost = self._cost(report.snr_db[report.serving] < report.outage_db, report.duration_s)
        return int(ahead.argmin()) if ahead.min() + cost < ahead[report.serving] else report.serving

    def _cost(self, out: np.ndarray | bool, duration_s: float) -> np.ndarray | float:
        """In frames, of leaving a link that is out with this chance."""
        lost_s = self.interruptions.handover_s + out * (self.interruptions.recovery_s - self.interruptions.handover_s)
        return lost_s / duration_s + HANDOVER_COST


class ProactiveBlind(Proactive):
    """The same from the measurements alone."""

    name = "proactive-blind"
    tracker = "filter-blind"
    uses_sensors = False


def _inputs(past_db: np.ndarray, cover: np.ndarray | None) -> np.ndarray:
    """(..., station, input), from SNRs (..., age, station) and the cover (..., station, feature)."""
    own = past_db.swapaxes(-1, -2)
    return own if cover is None else np.concatenate([own, cover], axis=-1)


def _train(inputs: np.ndarray, outages: np.ndarray) -> list[np.ndarray]:
    """The weights and biases of two layers with a SiLU between them. The first takes the inputs as they are."""
    import torch

    from beamtwin.learning.loop import Adam, repeatable

    mean, scale = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1.0)
    standard, targets = torch.tensor((inputs - mean) / scale).float(), torch.tensor(outages).float()
    with repeatable(0):
        network = torch.nn.Sequential(
            torch.nn.Linear(inputs.shape[1], HIDDEN), torch.nn.SiLU(), torch.nn.Linear(HIDDEN, HORIZON)
        )
        optimiser = Adam(network.parameters(), DECAY)
        for step in range(STEPS):
            batch = torch.randint(len(standard), (BATCH,))
            loss = torch.nn.functional.binary_cross_entropy_with_logits(network(standard[batch]), targets[batch])
            optimiser.step(loss, RATE * (1 - step / STEPS))
    first, first_bias, last, last_bias = (weights.detach().numpy() for weights in network.parameters())
    return [(first / scale).T, first_bias - first @ (mean / scale), last.T, last_bias]
