"""The closed loop of `track`, as a Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from beamtwin.common.errors import InputError
from beamtwin.learning.handover.cells import Cells, user_passes
from beamtwin.learning.handover.loop import Connection, Interruptions
from beamtwin.learning.inputs import InputLike, named_input
from beamtwin.learning.policies.recording import Recording, can_replay, check_sensor_field, is_traced
from beamtwin.learning.scores import shortfall_db, true_or_measured
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.opening import Data, open_data
from beamtwin.sim.link.rates import nr_rate

ENVIRONMENT_ID = "beamtwin/BeamTracking-v0"
LIMIT = np.finfo(np.float32).max
LEAST_DB = -300.0

Observation = dict[str, Any]


class BeamTracking(gymnasium.Env[Observation, np.ndarray]):
    """An episode is one user's pass, and a step is one frame.

    Action: `probes` beams for each station in turn; among several simulated stations, then the station to serve.
        A station uses the strongest of its beams.
    Observation: the last step's `beams` and their `power_db`, each (station, probe); `serving`; and for the coming
        frame each of `input` as (station, ...), with `has_NAME` 0 and zeros where the sensor gave nothing.
    Reward: on a simulation the net rate in bit/s/Hz, and on measured data minus the loss in dB.

    data: the passes to replay, such as the training part of a split.
    """

    def __init__(
        self,
        data: Data,
        probes: int = 3,
        input: InputLike = ("box", "position"),
        interruption: float = Interruptions.handover_s,
        recovery: float = Interruptions.recovery_s,
        seed: int = 0,
    ) -> None:
        data = open_data(data)
        self.data = data = data.subset(can_replay(data))
        if not len(data):
            raise InputError(f"No frame of {data.quoted} has the power of every beam. See `beamtwin info`.")
        if not isinstance(probes, int | np.integer) or not 1 <= probes <= data.num_beams:
            raise InputError(f"probes is {probes!r}; give a whole number from 1 to {data.num_beams}.")
        self._interruptions, self._probes = Interruptions(interruption, recovery), probes
        self._cells = Cells(data) if is_traced(data) else None
        stations = data.station_numbers
        if self._cells is None and len(stations) > 1:
            raise InputError(f"{data.quoted} has no link budget to choose a station by. Use data.at_station(N).")
        self.passes = user_passes(data)
        if any(rows.shape[1] != len(stations) for rows in self.passes):
            raise InputError(
                f"Some passes of {data.quoted} lack some of its {len(stations)} stations, and an action names beams "
                "for all. Make one environment for each site, or use data.at_station(N)."
            )
        self._readings, self._power = np.zeros((2, len(data), data.num_beams))
        sizes = []
        for own, rows in ((data.at_station(number), data.station_id == number) for number in stations):
            self._readings[rows, : own.num_beams] = Recording(own, seed=seed).readings
            self._power[rows, : own.num_beams] = np.nan_to_num(true_or_measured(own))
            sizes.append(own.num_beams)
        self._best_power, self._label = self._power.max(axis=1), data.beam
        self._sensors = [_Sensor(data, part.kind) for part in named_input(input).parts] if input else []

        self._sizes = np.repeat(sizes, probes).tolist() + ([len(stations)] if len(stations) > 1 else [])
        self.action_space = spaces.MultiDiscrete(self._sizes)
        shape = len(stations), probes
        observed: dict[str, spaces.Space] = {
            "beams": spaces.Box(0, data.num_beams, shape, np.int64),
            "power_db": spaces.Box(LEAST_DB, LIMIT, shape),
            "serving": spaces.Discrete(len(stations)),
        }
        for sensor in self._sensors:
            observed[sensor.name] = spaces.Box(-LIMIT, LIMIT, (len(stations), *sensor.shape))
            observed[f"has_{sensor.name}"] = spaces.MultiBinary(len(stations))
        self.observation_space = spaces.Dict(observed)
        self._rows, self._step = self.passes[0], len(self.passes[0])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        """options: {"pass": n} starts `passes[n]`, and not a random one."""
        super().reset(seed=seed)
        number = (options or {}).get("pass", self.np_random.integers(len(self.passes)))
        if not isinstance(number, int | np.integer) or not 0 <= number < len(self.passes):
            raise InputError(f"There is no pass {number!r}. Give a place in `passes`, 0 to {len(self.passes) - 1}.")
        self._rows = self.passes[number]
        self._step, self._connection, self._was_usable = 0, Connection(0, self._interruptions), True
        shape = self._rows.shape[1], self._probes
        return self._observe(np.zeros(shape, np.int64), np.zeros(shape)), {}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._step == len(self._rows):
            raise gymnasium.error.ResetNeeded("The pass is over, or has not begun. Call reset.")
        chosen, rows = np.asarray(action), self._rows[self._step]
        if chosen.shape != (len(self._sizes),) or chosen.dtype.kind not in "iu" or not _within(chosen, self._sizes):
            raise InputError(f"The action is {action!r}. Give whole numbers from 0 to under {self._sizes}.")
        beams = chosen[: len(rows) * self._probes].reshape(len(rows), -1).astype(np.int64)
        readings = self._readings[rows[:, None], beams]
        connection, handover = self._connection, False
        if len(rows) > 1 and not self._step:
            connection.serving = int(chosen[-1])
        elif len(rows) > 1:
            handover = connection.hand_over(int(chosen[-1]), self._was_usable)
        row, beam = rows[connection.serving], int(beams[connection.serving, readings[connection.serving].argmax()])
        loss_db = float(shortfall_db(self._power[row, beam], self._best_power[row]))
        info = {"beam": beam, "best_beam": int(self._label[row]), "power_loss_db": loss_db}
        reward = -loss_db
        if self._cells is not None:
            sinr = self._cells.unit_sinr[row] * self._power[row, beam]
            self._was_usable = bool(sinr >= self._cells.least_sinr[row])
            share = connection.served_share(float(self._cells.duration_s[row])) * self._was_usable
            reward = share * float(nr_rate(sinr, beams.size))
            info |= {"served_share": share, "handover": handover}
        self._step += 1
        return self._observe(beams, readings), reward, self._step == len(self._rows), False, info

    def _observe(self, beams: np.ndarray, readings: np.ndarray) -> Observation:
        power_db = (10 * np.log10(np.maximum(readings, 10 ** (LEAST_DB / 10)))).astype(np.float32)
        observation = {"beams": beams, "power_db": power_db, "serving": np.int64(self._connection.serving)}
        rows = self._rows[min(self._step, len(self._rows) - 1)]
        for sensor in self._sensors:
            observation[sensor.name], observation[f"has_{sensor.name}"] = sensor.read(rows), sensor.present[rows]
        return observation


class _Sensor:
    """One input. Images are read as they are needed, and all else once."""

    def __init__(self, data: Dataset, name: str) -> None:
        check_sensor_field(name)
        self.name, self._data, self._input = name, data, named_input(name)
        self.present = self._input.present(data).astype(np.int8)
        first = np.flatnonzero(self.present)[:1]
        if name == "image" and not len(first):
            raise InputError(f"{data.quoted} has no images. Leave image out of `input`.")
        self.shape = self._input.read(data.subset(first if len(first) else 0)).shape[1:]
        self._values = None if name == "image" else self._read(np.arange(len(data)))

    def read(self, rows: np.ndarray) -> np.ndarray:
        return self._read(rows) if self._values is None else self._values[rows]

    def _read(self, rows: np.ndarray) -> np.ndarray:
        values, present = np.zeros((len(rows), *self.shape), np.float32), self.present[rows] > 0
        if present.any():
            values[present] = self._input.read(self._data.subset(rows[present]))
        return values


def _within(values: np.ndarray, sizes: Sequence[int]) -> bool:
    return all(0 <= value < size for value, size in zip(values.tolist(), sizes, strict=True))


gymnasium.register(ENVIRONMENT_ID, f"{__name__}:BeamTracking")
