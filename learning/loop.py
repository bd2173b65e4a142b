"""Training with torch: tensors stay on the device, and nothing is imported that a small network does not need."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim.adam import adam

from beamtwin.common.errors import InputError
from beamtwin.common.seeds import stream
from beamtwin.learning.predictors.weights import CALIBRATION, Inputs, Setup, Weights, arrays_of
from beamtwin.learning.recipe import Recipe, epochs_of
from beamtwin.learning.tasks.base import Task


@dataclass(frozen=True)
class Stream:
    """Inputs that are read when they are needed."""

    read: Callable[[np.ndarray], Inputs]
    """From the numbers of some frames."""
    at_once: int
    """The most frames that pass through the network together. A larger batch adds up their gradients."""


class Adam:
    """torch's fused Adam, without `torch.optim.Optimizer`, which takes over a second to import its compiler."""

    def __init__(self, parameters: Iterable[torch.Tensor], weight_decay: float = 0.0, beta2: float = 0.999) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.steps = [torch.zeros((), device=parameter.device) for parameter in self.parameters]
        self.options: dict[str, Any] = {"beta1": 0.9, "beta2": beta2, "eps": 1e-8, "weight_decay": weight_decay}
        self.options |= {"fused": True, "amsgrad": False, "maximize": False}

    def step(
        self,
        loss: torch.Tensor | Iterator[torch.Tensor],
        rate: float,
        prior: tuple[list[torch.Tensor], list[float]] | None = None,
    ) -> None:
        """loss: whole, or as terms that are made one at a time, to save memory.
        prior: for each parameter, the mean and the precision of its Gaussian prior.
        """
        gradients: list[torch.Tensor] = []
        for term in [loss] if isinstance(loss, torch.Tensor) else loss:
            found = [one.contiguous() for one in torch.autograd.grad(term, self.parameters, materialize_grads=True)]
            gradients = [one + more for one, more in zip(gradients, found, strict=True)] if gradients else found
        with torch.no_grad():
            for number, (centre, precision) in enumerate(zip(*prior, strict=True) if prior else ()):
                if precision:
                    gradients[number] = gradients[number].add(self.parameters[number] - centre, alpha=precision)
            adam(self.parameters, gradients, self.means, self.squares, [], self.steps, lr=rate, **self.options)


class Functional(nn.Module):
    """A function of (torch, weights, inputs) as a module."""

    def __init__(self, function: Callable[..., torch.Tensor], weights: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        self.function = function
        for name, values in weights.items():
            if name not in CALIBRATION:
                self.register_parameter(name, nn.Parameter(torch.tensor(values)))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.function(torch, self._parameters, inputs)


def pick_device(name: str) -> torch.device:
    """The device that `--device` names; "auto" is CUDA or Apple's MPS where there is one."""
    if name == "cpu":  # asking after CUDA would start its driver
        return torch.device(name)
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, found in available.items() if found))
    if not available.get(name.partition(":")[0]):
        raise InputError(f"torch finds no {name} device on this machine. Use --device auto or --device cpu.")
    return torch.device(name)


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Seed torch and keep it on one thread, which is as fast for small networks and gives one result everywhere."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    # Adam's moments of idle weights decay into denormal numbers, which are many times slower.
    torch.set_flush_denormal(True)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(stream(seed, "torch").integers(2**62)))
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def train_network(
    module: nn.Module,
    train: tuple[Inputs | Stream, np.ndarray],
    val: tuple[Inputs | Stream, np.ndarray],
    recipe: Recipe,
    setup: Setup,
    task: Task,
) -> Weights:
    """Train on (inputs, targets). Returns the state of the epoch with the best validation score, or else the last."""
    device = pick_device(setup.device)
    module.to(device)
    inputs, val_inputs = _Feed(train[0], device), _Feed(val[0], device)
    targets, val_targets = torch.tensor(train[1], device=device), torch.tensor(val[1], device=device)

    def losses(batch: torch.Tensor) -> Iterator[torch.Tensor]:
        for frames in inputs.pieces(batch):
            yield task.loss(module(inputs.take(frames)), targets[frames]) * (len(frames) / len(batch))

    optimiser = Adam(module.parameters(), recipe.weight_decay)
    best, best_score = state_of(module), -np.inf
    for epoch, (rate, batches) in enumerate(epochs_of(recipe, setup, len(targets))):
        module.train()
        for batch in batches:
            optimiser.step(losses(torch.as_tensor(batch, device=device)), rate)
        module.eval()
        count = len(val_targets)
        score = task.validation_score(val_inputs.through(module, count), val_targets) if count else epoch
        if score > best_score:
            best, best_score = state_of(module), score
    return best


def state_of(module: nn.Module) -> Weights:
    return {name: values.detach().cpu().numpy().copy() for name, values in module.state_dict().items()}


def load_state(module: nn.Module, weights: Weights) -> nn.Module:
    state = {name: torch.tensor(values) for name, values in weights.items() if name not in CALIBRATION}
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        raise InputError(f"The weights don't fit the network; use the one that was trained. {error}") from error
    return module


def module_runner(module: nn.Module, device: str) -> Callable[[Inputs], np.ndarray]:
    """`module` as a function of NumPy arrays."""
    chosen = pick_device(device)
    module.to(chosen).eval()
    return lambda inputs: _Feed(inputs, chosen).through(module, len(arrays_of(inputs)[0])).cpu().numpy()


def as_tensors(inputs: Inputs, device: torch.device) -> Any:
    """They share the arrays' memory where they can."""
    if isinstance(inputs, dict):
        return {name: as_tensors(values, device) for name, values in inputs.items()}
    return torch.as_tensor(np.require(inputs, requirements="W"), device=device)


class _Feed:
    """Gives a network some frames' inputs, from the device or from a stream."""

    def __init__(self, inputs: Inputs | Stream, device: torch.device) -> None:
        self.device = device
        self.inputs: Any = inputs if isinstance(inputs, Stream) else as_tensors(inputs, device)

    def pieces(self, frames: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if not isinstance(self.inputs, Stream):
            return (frames,)
        # Batch normalisation can't learn from a lone frame.
        return frames.tensor_split(max(min(-(-len(frames) // self.inputs.at_once), len(frames) // 2), 1))

    def take(self, frames: torch.Tensor) -> Any:
        if isinstance(self.inputs, Stream):
            return as_tensors(self.inputs.read(frames.cpu().numpy()), self.device)
        if isinstance(self.inputs, dict):
            return {name: values[frames] for name, values in self.inputs.items()}
        return self.inputs[frames]

    def through(self, module: nn.Module, count: int) -> torch.Tensor:
        """The outputs for all `count` frames."""
        batches = torch.arange(count, device=self.device).split(512)
        with torch.no_grad():
            return torch.cat([module(self.take(frames)) for batch in batches for frames in self.pieces(batch)])
