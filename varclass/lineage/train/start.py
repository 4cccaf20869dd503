"""The network that a lineage training starts from: a new one, or one that has already learnt to weigh evidence."""

import copy
from dataclasses import replace

import numpy as np
import torch

from varclass.core.network import Network
from varclass.core.settings import Architecture
from varclass.core.snapshot import Snapshot
from varclass.core.trainer import Trainer, new_network
from varclass.lineage.features import FEATURES
from varclass.lineage.model import network_of, scheme_of
from varclass.lineage.readout import START_OUTPUTS
from varclass.lineage.tokens import TokenSettings, VariantTokeniser
from varclass.models.job import Job
from varclass.models.model_file import ModelFile
from varclass.models.store import BUNDLED_MODEL, open_model


def new_trainer(tokeniser: VariantTokeniser, job: Job) -> Trainer:
    """Untrained, the heads give every change the same vote."""
    architecture = replace(Architecture(tokeniser.vocabulary, len(START_OUTPUTS), FEATURES), **job.architecture)
    network = new_network(architecture, job.settings)
    for head in network.heads:
        head.offset.data[:] = torch.tensor(START_OUTPUTS) / len(network.heads)
    return Trainer(network, job.settings)


def find_lender(job: Job, tokens: TokenSettings) -> ModelFile | None:
    """The bundled model, unless the options ask for a network of another shape or for the paper's growth."""
    growth = job.settings.growth
    if growth.fixed_heads or growth.signal != "task" or job.architecture:
        return None
    bundled = open_model(BUNDLED_MODEL)
    return bundled if TokenSettings(**bundled.document["tokens"]) == tokens else None


def borrowing_trainer(tokeniser: VariantTokeniser, job: Job, lender: ModelFile) -> Trainer:
    """The heads know no lineage by name, so another virus's serve as a start. Only its tiles mean nothing here."""
    snapshot, tiles = network_of(lender), scheme_of(lender).tiles
    padding, of_tiles, of_kmers = np.split(snapshot.arrays["network.embedding"], [1, 1 + tiles])
    embedding = np.concatenate([padding, np.tile(of_tiles.mean(0), (tokeniser.scheme.tiles, 1)), of_kmers])
    description = copy.deepcopy(snapshot.description)
    description["network"]["architecture"]["vocabulary"] = len(embedding)
    network = Network.restore(Snapshot(description, snapshot.arrays | {"network.embedding": embedding}))
    trainer = Trainer(network, job.settings)
    trainer.growth.restart_clock(same_task=False)
    return trainer
