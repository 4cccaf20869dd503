"""A trained lineage model, opened for use."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from varclass.core.inference import FrozenNetwork
from varclass.core.settings import DeviceName
from varclass.genome.events import Genomes
from varclass.lineage.readout import LEAST_OUTPUTS, Observed, best_haplotypes, observe, plain_scores
from varclass.lineage.scheme.scheme import Scheme
from varclass.lineage.tokens import FEATURES, Encoded, TokenSettings, VariantTokeniser
from varclass.models.job import snapshot_of
from varclass.models.model_file import ModelFile

KIND = "lineage"


class Scored(NamedTuple):
    observed: Observed
    encoded: Encoded
    outputs: np.ndarray  # (B, N, outputs)
    scores: np.ndarray  # (H, B)


def scheme_of(model: ModelFile) -> Scheme:
    with model.parsing():
        return Scheme.from_stored(model.document["labels"], model.scheme_document(), model.arrays)


class LineageModel:
    def __init__(self, file: ModelFile, device: DeviceName = "auto") -> None:
        """Alignment and the readout run on the CPU and take most of the time, so `auto` leaves the network there."""
        self.file, self.scheme = file, scheme_of(file)
        with file.parsing():
            tokens = TokenSettings(**file.document["tokens"])
            self.tokeniser = VariantTokeniser(self.scheme, tokens)
            self.temperature = float(file.document["temperature"])
            self.network = FrozenNetwork(snapshot_of(file))
            sizes = self.network.architecture
            needed = self.tokeniser.vocabulary, FEATURES, len(LEAST_OUTPUTS)
            # Compiled code trusts these sizes.
            if tokens.length <= self.scheme.tiles or (sizes.vocabulary, sizes.features, sizes.outputs) != needed:
                raise ValueError("its network doesn't fit its tokens")
        self._vote = _on_gpu(file) if device == "cuda" else self._vote_on_cpu

    def score(self, genomes: Genomes) -> Scored:
        tree = self.scheme.tree
        observed = observe(genomes, tree)
        encoded = self.tokeniser.encode(observed, best_haplotypes(plain_scores(observed, tree, self.scheme.tiles)))
        outputs = self._vote(encoded)
        return Scored(observed, encoded, outputs, self.tokeniser.scores(observed, encoded.places, outputs))

    def _vote_on_cpu(self, encoded: Encoded) -> np.ndarray:
        return np.maximum(self.network.outputs(*encoded[:-1]), LEAST_OUTPUTS)


def _on_gpu(file: ModelFile) -> Callable[[Encoded], np.ndarray]:
    from varclass.core.device import choose_device
    from varclass.core.network import Network
    from varclass.lineage.train.voting import as_tokens, cast_votes

    network = Network.restore(snapshot_of(file)).to(choose_device("cuda"))
    return lambda encoded: cast_votes(network, as_tokens(encoded))
