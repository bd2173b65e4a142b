"""How a view of a dataset differs from its source, apart from which frames it has."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LayerNote:
    """The detector whose boxes and masks a view has."""

    name: str
    transmitter: str = ""
    """How the UE was chosen among the detections."""
    detector: str = ""
    parameters: int | None = None
    latency_ms: float | None = None
    is_live: bool = False
    """Whether the UE was chosen in each frame without the later ones."""


@dataclass(frozen=True)
class View:
    stations: tuple[int, ...] | None = None
    """Set by `at_station`."""
    beams_kept: tuple[int, ...] | None = None
    """Set by `with_beams`: the codebook's beams that the view shows."""
    layer: LayerNote | None = None
    """Set by `with_layer`."""
    camera: int | None = None
    """Set by `seen_from`: the station whose camera and other sensors the view has."""

    @property
    def layer_name(self) -> str | None:
        return self.layer.name if self.layer else None
