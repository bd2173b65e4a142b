"""The columns of a windowed index, whose rows each hold several frames: what each names, and at which step."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

POWER = "unit1_pwr_60ghz"
BLOCKAGE = "unit1_blockage"
ANY_BLOCKAGE = "blockage_final"
"""Whether any of the future frames is blocked."""

_PAST_NAMES = {
    "camera": "unit1_rgb",
    "beam": POWER,
    "radar": "unit1_radar",
    "lidar": "unit1_lidar",
    "seq": "unit1_lidar",
    "unit1_pwr": POWER,
}
_FUTURE_NAMES = {"blockage": BLOCKAGE, "beam_index": "unit1_beam_index", "future_beam": POWER}
_STEP = re.compile(r"(unit\d_\w+)_(\d{1,3})|(camera|beam|radar|lidar|seq|blockage|beam_index|future_beam)_?(\d{1,3})")


@dataclass(frozen=True)
class Steps:
    """By the name that a whole scenario's index gives a column: the columns that hold its steps, oldest first."""

    past: dict[str, list[str]]
    future: dict[str, list[str]]

    @property
    def num_future(self) -> int:
        return max(map(len, self.future.values()), default=0)


def window_steps(columns: Iterable[str]) -> Steps | None:
    """None unless the sensors' columns all count from 1 to the same step, of 2 or more."""
    numbered: dict[str, dict[int, str]] = defaultdict(dict)
    for column in columns:
        if match := _STEP.fullmatch(column):
            numbered[match[1] or match[3]][int(match[2] or match[4])] = column
    past, future = {}, {}
    for name, by_step in numbered.items():
        in_order = [by_step.get(step, "") for step in range(1, len(by_step) + 1)]
        if not all(in_order):
            continue
        if name in _FUTURE_NAMES:
            future[_FUTURE_NAMES[name]] = in_order
        else:
            past[_PAST_NAMES.get(name, name)] = in_order
    lengths = set(map(len, past.values()))
    return Steps(past, future) if len(lengths) == 1 and lengths != {1} else None
