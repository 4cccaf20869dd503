"""Why a genome or a text got its call: one shape for every kind of model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from varclass.core.inference import Trace

FORMAT_VERSION = 1
_TOP_TOKENS, _TOP_PAIRS, _TOP_PROTOTYPES = 5, 3, 4


@dataclass(frozen=True)
class Part:
    """One token's share of a margin. A positive share speaks for the call."""

    name: str  # a mutation, a word or a k-mer
    amino_acids: str
    by_head: list[float]
    total: float


@dataclass(frozen=True)
class Margin:
    """The log odds of the call against a rival. It is the sum of `votes`, `absent` and `prior`."""

    against: str  # "runner_up" or "parent"
    rival: str
    margin: float
    votes: list[Part]  # what was seen, the strongest for the call first
    absent: list[Part]  # changes that one of the two has, and the genome lacks
    prior: float


@dataclass(frozen=True)
class Attended:
    name: str
    amino_acids: str
    attention: float


@dataclass(frozen=True)
class Link:
    source: str
    target: str
    attention: float


@dataclass(frozen=True)
class HeadView:
    head: int  # as the model's growth history numbers it
    attention: list[float]  # the share that each tile of the genome, or each token of a text, receives
    top: list[Attended]
    pairs: list[Link]
    prototypes: dict[int, float]  # the most active, with their mean weights


@dataclass(frozen=True)
class Change:
    name: str
    amino_acids: str
    state: str  # "found", "reverted", "not_covered" or "private"


@dataclass(frozen=True)
class SuspectRegion:
    kind: str  # "reference" or "foreign"
    start: int  # 1-based and inclusive
    end: int
    by_head: list[float]
    log_odds: float  # that it holds a false base: the sum of `by_head`


@dataclass(frozen=True)
class Explanation:
    name: str
    model: str
    call: str
    confidence: float
    note: str = ""
    explained: str = ""  # the call or, for a genome without one, its likeliest lineage
    margins: list[Margin] = field(default_factory=list)
    heads: list[HeadView] = field(default_factory=list)
    defining: list[Change] = field(default_factory=list)
    private: list[Change] = field(default_factory=list)
    suspect_regions: list[SuspectRegion] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON values."""
        return {"format": FORMAT_VERSION, **asdict(self)}


def part(name: str, amino_acids: str, by_head: np.ndarray) -> Part:
    return Part(name, amino_acids, by_head.tolist(), float(by_head.sum()))


def strongest_first(parts: Sequence[Part]) -> list[Part]:
    return sorted(parts, key=lambda one: -one.total)


def head_ids(core: dict[str, Any]) -> list[int]:
    return [head["id"] for layer in core["growth"]["layers"] for head in layer["heads"]]


def view_heads(
    trace: Trace, mask: np.ndarray, ids: Sequence[int], names: dict[int, tuple[str, str]], bins: np.ndarray
) -> list[HeadView]:
    """For a batch of one. `names` has the tokens worth naming, and `bins` each token's place in the attention track."""
    named = np.array(list(names), np.int64)
    views = []
    for head, attention, weights in zip(ids, trace.attention[0], trace.assignments[0], strict=True):
        received, usage = attention[:, mask].mean(1), weights[:, mask].mean(1)
        links = attention[np.ix_(named, named)] * (1 - np.eye(len(named)))
        strongest = [divmod(int(flat), len(named)) for flat in np.argsort(-links, axis=None)[:_TOP_PAIRS]]
        views.append(
            HeadView(
                head,
                np.bincount(bins[mask], received[mask]).round(4).tolist(),
                [
                    Attended(*names[one], round(float(received[one]), 4))
                    for one in named[np.argsort(-received[named])][:_TOP_TOKENS]
                ],
                [
                    Link(names[named[query]][0], names[named[key]][0], round(float(links[key, query]), 4))
                    for key, query in strongest
                    if key != query
                ],
                {int(one): round(float(usage[one]), 3) for one in np.argsort(-usage)[:_TOP_PROTOTYPES]},
            )
        )
    return views
