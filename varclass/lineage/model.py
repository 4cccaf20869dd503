"""A trained lineage model, opened for use."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from varclass.core.inference import FrozenNetwork
from varclass.core.settings import DeviceName
from varclass.core.snapshot import Snapshot
from varclass.genome.events import Genomes
from varclass.lineage.doubts import Doubts, doubts_of, no_doubts
from varclass.lineage.features import FEATURES
from varclass.lineage.migration import FORMAT_1_FIRST_LOOK_PENALTY, network_from_format_1, scheme_from_format_1
from varclass.lineage.neighbours import FIRST_LOOK_PENALTY, Neighbours, find_neighbours
from varclass.lineage.readout import LEAST_OUTPUTS, Observed, observe
from varclass.lineage.scheme.scheme import Scheme
from varclass.lineage.tokens import Encoded, TokenSettings, VariantTokeniser
from varclass.models.job import snapshot_of
from varclass.models.model_file import ModelFile

KIND = "lineage"


class Scored(NamedTuple):
    observed: Observed
    neighbours: Neighbours
    encoded: Encoded
    outputs: np.ndarray  # (B, N, outputs)
    scores: np.ndarray  # (H, B)
    doubts: Doubts


def scheme_of(model: ModelFile) -> Scheme:
    with model.parsing():
        stored = model.scheme_document(), model.arrays
        return Scheme.from_stored(
            model.document["labels"], *(scheme_from_format_1(*stored) if model.format == 1 else stored)
        )


def network_of(model: ModelFile) -> Snapshot:
    return network_from_format_1(snapshot_of(model)) if model.format == 1 else snapshot_of(model)


class LineageModel:
    def __init__(self, file: ModelFile, device: DeviceName = "auto") -> None:
        """Alignment and the readout run on the CPU and take most of the time, so `auto` leaves the network there."""
        self.file, self.scheme = file, scheme_of(file)
        with file.parsing():
            tokens = TokenSettings(**file.document["tokens"])
            self.tokeniser = VariantTokeniser(self.scheme, tokens)
            self.temperature = float(file.document["temperature"])
            self.network = FrozenNetwork(network_of(file))
            sizes = self.network.architecture
            needed = self.tokeniser.vocabulary, FEATURES, len(LEAST_OUTPUTS)
            # Compiled code trusts these sizes.
            if tokens.length <= self.scheme.tiles or (sizes.vocabulary, sizes.features, sizes.outputs) != needed:
                raise ValueError("its network doesn't fit its tokens")
        self._first_look_penalty = FORMAT_1_FIRST_LOOK_PENALTY if file.format == 1 else FIRST_LOOK_PENALTY
        self._vote = _on_gpu(file) if device == "cuda" else self._vote_on_cpu

    def score(self, genomes: Genomes) -> Scored:
        observed, tiles = observe(genomes, self.scheme.tree), self.scheme.tiles
        neighbours = find_neighbours(observed, self.scheme, penalty=self._first_look_penalty)
        encoded = self.tokeniser.encode(observed, neighbours)
        outputs = self._vote(encoded)
        scores = self.tokeniser.scores(observed, encoded.places, outputs)
        # A network of format 1 was never taught them.
        doubts = no_doubts(len(genomes), tiles) if self.file.format == 1 else doubts_of(outputs, tiles)
        return Scored(observed, neighbours, encoded, outputs, scores, doubts)

    def _vote_on_cpu(self, encoded: Encoded) -> np.ndarray:
        return np.maximum(self.network.outputs(*encoded[:-1]), LEAST_OUTPUTS)


def _on_gpu(file: ModelFile) -> Callable[[Encoded], np.ndarray]:
    from varclass.core.device import choose_device
    from varclass.core.network import Network
    from varclass.lineage.train.voting import as_tokens, cast_votes

    network = Network.restore(network_of(file)).to(choose_device("cuda"))
    return lambda encoded: cast_votes(network, as_tokens(encoded))
