"""A radar's frame as a dataset keeps it: one small .npz file, from which the samples are made when they are read.

    settings   the `RadarSettings`, as JSON
    still      complex64 (antenna, sample): what the site and the bodies at rest add to every chirp
    echoes     float32 (echo, 6): the others, as `Echoes.as_table` gives them
    seed       of the noise

A measured frame has `settings` and its `samples`.
"""

import io
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.scenes.settings.radar import RadarSettings
from beamtwin.sim.data.ranging import scan_file
from beamtwin.sim.radar.echoes import Echoes
from beamtwin.sim.radar.synthesis import samples

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset


@dataclass(frozen=True, eq=False)
class SimulatedScan:
    settings: RadarSettings
    still: np.ndarray
    echo_table: np.ndarray
    seed: int

    @property
    def echoes(self) -> Echoes:
        """Of what moves."""
        return Echoes.from_table(self.echo_table)

    def samples(self, noise: bool = True) -> np.ndarray:
        frame = samples(self.settings, self.echoes, np.random.default_rng(self.seed) if noise else None)
        frame += self.still[:, :, None]
        return frame

    def encode(self) -> bytes:
        return _npz(self.settings, still=self.still, echoes=self.echo_table, seed=np.array(self.seed, np.int64))


@dataclass(frozen=True, eq=False)
class MeasuredScan:
    settings: RadarSettings
    measured: np.ndarray

    def samples(self, noise: bool = True) -> np.ndarray:
        """The noise is part of a measurement, whatever is asked for."""
        return self.measured

    def encode(self) -> bytes:
        return _npz(self.settings, samples=self.measured)


def read_radar_scan(data: "Dataset", frame: int) -> SimulatedScan | MeasuredScan:
    file = scan_file(data, "radar", frame)
    if file is None:
        raise InputError(
            f"Frame {frame} of {data.quoted} has no radar. Simulate with radar.enabled = true at its station, or "
            "use a download that holds its radar file."
        )
    return decode_scan(file, f"The radar scan of {data.describe_frame(frame)}")


def decode_scan(file: bytes, name: str = "This radar scan") -> SimulatedScan | MeasuredScan:
    try:
        with np.load(io.BytesIO(file), allow_pickle=False) as arrays:
            settings = _settings(arrays["settings"].item())
            if "samples" in arrays:
                return MeasuredScan(settings, arrays["samples"])
            return SimulatedScan(settings, arrays["still"], arrays["echoes"], int(arrays["seed"]))
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise InputError(f"{name} is damaged ({error}). Copy the dataset again, or make it anew.") from error


def _npz(settings: RadarSettings, **arrays: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.savez(file, settings=np.array(settings.model_dump_json().encode()), **arrays)  # type: ignore[arg-type]
    return file.getvalue()


@lru_cache(maxsize=64)
def _settings(text: bytes) -> RadarSettings:
    return RadarSettings.model_validate_json(text)
