"""A trained lineage model, opened for use."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from varclass.core.inference import FrozenNetwork
from varclass.core.settings import DeviceName
from varclass.errors import VarclassError
from varclass.fitting import snapshot_of
from varclass.genome.events import Genomes
from varclass.io.model_file import ModelFile
from varclass.viral.readout import LEAST_OUTPUTS, Observed, best_haplotypes, observe, plain_scores
from varclass.viral.scheme import Scheme
from varclass.viral.tokens import Encoded, TokenSettings, VariantTokeniser

KIND = "lineage"
_CACHED_GENOMES = 16  # the network's arrays for this many fit a core's cache


class Scored(NamedTuple):
    observed: Observed
    encoded: Encoded
    outputs: np.ndarray  # (B, N, outputs)
    scores: np.ndarray  # (H, B)


def scheme_of(model: ModelFile) -> Scheme:
    if model.kind != KIND:
        raise VarclassError(f"{model.id}: is a {model.kind} model; this needs one trained on a reference genome")
    try:
        return Scheme.from_stored(model.document["labels"], model.document["scheme"], model.arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise VarclassError(f"{model.id}: the model is malformed ({error}); copy it again or retrain it") from None


class LineageModel:
    def __init__(self, file: ModelFile, device: DeviceName = "auto") -> None:
        """Alignment and the readout run on the CPU and take most of the time, so `auto` leaves the network there."""
        self.file, self.scheme = file, scheme_of(file)
        tokens = TokenSettings(**file.document["tokens"])
        self.tokeniser = VariantTokeniser(self.scheme, tokens)
        self.temperature: float = file.document["temperature"]
        self.network = FrozenNetwork(snapshot_of(file))
        # Compiled code trusts these sizes.
        if tokens.length <= self.scheme.tiles or self.network.offsets.shape[1] != len(LEAST_OUTPUTS):
            raise VarclassError(f"{file.id}: the model is malformed; copy it again or retrain it")
        self._vote = _on_gpu(file) if device == "cuda" else self._vote_on_cpu

    def score(self, genomes: Genomes) -> Scored:
        tree = self.scheme.tree
        observed = observe(genomes, tree)
        encoded = self.tokeniser.encode(observed, best_haplotypes(plain_scores(observed, tree, self.scheme.tiles)))
        outputs = self._vote(encoded)
        return Scored(observed, encoded, outputs, self.tokeniser.scores(observed, encoded.places, outputs))

    def _vote_on_cpu(self, encoded: Encoded) -> np.ndarray:
        parts = []
        for start in range(0, len(encoded.ids), _CACHED_GENOMES):
            trace = self.network(*(part[start : start + _CACHED_GENOMES] for part in encoded[:-1]))
            parts.append(self.network.votes(trace).sum(1))
        return np.maximum(np.concatenate(parts), LEAST_OUTPUTS)


def _on_gpu(file: ModelFile) -> Callable[[Encoded], np.ndarray]:
    from varclass.core.device import choose_device
    from varclass.core.network import Network
    from varclass.viral.voting import as_tokens, cast_votes

    network = Network.restore(snapshot_of(file)).to(choose_device("cuda"))
    return lambda encoded: cast_votes(network, as_tokens(encoded))
