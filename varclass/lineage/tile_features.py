"""How each tile of a genome agrees with its nearest haplotype and with its donor."""

import numpy as np

from varclass.genome.events import AMBIGUOUS, END, KIND, MISSING, START
from varclass.jit.compiled import compiled, wide
from varclass.lineage import features as f
from varclass.lineage.features import log_count
from varclass.lineage.neighbours import Neighbours
from varclass.lineage.readout import ABSENT, NEW_CHANGE, SEEN, Fit, Observed
from varclass.lineage.scheme.scheme import Tree, is_deletion, is_unknown, mark_contrast

_LOG_COUNTS = (*range(f.FOUND, f.CODES + 1), *range(f.DONOR_GAINS, f.DELETIONS_REVERTED + 1))
_SHARE_SMOOTHING = 0.5
_RARE = 0.6  # in COMMONNESS: about five haplotypes in a thousand
_LEAST_SPLICE_GAIN = 2


@compiled
def describe_tiles(
    observed: Observed, neighbours: Neighbours, tree: Tree, token_features: np.ndarray, tiles: int, features: np.ndarray
) -> np.ndarray:
    """Fill in the first `tiles` tokens of `features` (B, N, FEATURES). Returns which events are the donor's changes."""
    marks, is_donors = np.zeros(len(tree.keys), np.int8), np.zeros(len(observed.events), np.bool_)
    for genome in range(len(features)):
        own = features[genome, :tiles]
        _count_against_nearest(observed, neighbours.fit, genome, tree, token_features, own)
        nearest = wide(neighbours.nearest[genome])
        carried = mark_contrast(tree, wide(neighbours.donors[genome]), nearest, marks)
        _count_events_of_donor(observed, genome, marks, tree, own, is_donors)
        for tokens in carried:
            _count_tokens_of_donor(tokens, observed.states[:, genome], wide(tree.lineages[nearest]), marks, tree, own)
        _sum_up(own)
        _scale(own)
    return is_donors


@compiled
def _count_against_nearest(
    observed: Observed, fit: Fit, genome: int, tree: Tree, token_features: np.ndarray, counts: np.ndarray
) -> None:
    events, offsets, tokens, states = observed
    tiles, length = len(counts), len(tree.masked)
    for token in fit.unseen[fit.unseen_offsets[genome] : fit.unseen_offsets[genome + 1]]:
        tile, is_absent = tree.starts[token] * tiles // length, states[token, genome] == ABSENT
        counts[tile, f.REVERTED if is_absent else f.HIDDEN] += 1
        if is_absent and token_features[token, f.IS_DELETION]:
            counts[tile, f.DELETIONS_REVERTED] += 1
        elif is_absent and token_features[token, f.COMMONNESS] < _RARE:
            counts[tile, f.RARE_REVERTED] += 1
    for row in range(offsets[genome], offsets[genome + 1]):
        kind, start, end, token = events[row, KIND], events[row, START], events[row, END], tokens[row]
        tile = start * tiles // length
        if kind == MISSING:
            for covered in range(tile, (end - 1) * tiles // length + 1):
                share = min(end * tiles / length, covered + 1) - max(start * tiles / length, covered)
                counts[covered, f.UNREAD] += f.FULL * share
        elif kind == AMBIGUOUS:
            counts[tile, f.CODES] += 1
        elif token == NEW_CHANGE:
            counts[tile, f.NEW] += 1
        elif token >= 0 and fit.expected[row]:
            counts[tile, f.FOUND] += 1
        elif token >= 0:
            counts[tile, f.PRIVATE] += 1
            counts[tile, f.COMMON_PRIVATE] += token_features[token, f.COMMONNESS]


@compiled
def _count_events_of_donor(
    observed: Observed, genome: int, marks: np.ndarray, tree: Tree, counts: np.ndarray, is_donors: np.ndarray
) -> None:
    """`marks` is +1 for the donor's own tokens, and −1 for the nearest haplotype's."""
    events, offsets, tokens, _ = observed
    for row in range(offsets[genome], offsets[genome + 1]):
        site = events[row, START]
        is_donors[row] = tokens[row] >= 0 and marks[tokens[row]] > 0
        for token in range(tree.first_from[site], tree.first_from[site + 1] if events[row, KIND] == AMBIGUOUS else 0):
            counts[site * len(counts) // len(tree.masked), f.DONOR_CODES] += marks[token] != 0


@compiled
def _count_tokens_of_donor(
    tokens: np.ndarray, states: np.ndarray, lineage: int, marks: np.ndarray, tree: Tree, counts: np.ndarray
) -> None:
    """Clears these tokens' marks. Some pipelines report no deletion, so an absent one speaks for neither side."""
    for token in tokens:
        if marks[token]:
            tile = tree.starts[token] * len(counts) // len(tree.masked)
            if states[token] == SEEN:
                counts[tile, f.DONOR_GAINS if marks[token] > 0 else f.DONOR_REFUTED] += 1
            elif states[token] == ABSENT and not (is_deletion(tree, token) or is_unknown(tree, lineage, token)):
                counts[tile, f.DONOR_REFUTED if marks[token] > 0 else f.DONOR_LOSSES] += 1
            marks[token] = 0


@compiled
def _sum_up(counts: np.ndarray) -> None:
    """Give every tile the genome's totals, and its side of the best single breakpoint."""
    gains = reverted = private = unread = for_donor = 0.0
    first, last, splice_gain = _best_splice(counts)
    for tile, own in enumerate(counts):
        gains += own[f.DONOR_GAINS]
        reverted += own[f.REVERTED] - own[f.RARE_REVERTED] - own[f.DELETIONS_REVERTED]
        private += own[f.PRIVATE] + own[f.NEW]
        unread += own[f.UNREAD]
        if first <= tile < last and splice_gain >= _LEAST_SPLICE_GAIN:
            own[f.ON_SPLICE] = f.FULL
        else:
            for_donor += own[f.DONOR_GAINS] + own[f.DONOR_LOSSES]
    totals = log_count(gains), log_count(reverted), log_count(private), log_count(splice_gain), log_count(for_donor)
    for own in counts:
        own[f.ALL_DONOR_GAINS], own[f.ALL_REVERTED], own[f.ALL_PRIVATE], own[f.SPLICE_GAIN], own[f.OFF_SPLICE] = totals
        own[f.ALL_UNREAD] = unread / len(counts)


@compiled
def _best_splice(counts: np.ndarray) -> tuple[int, int, float]:
    """The run of tiles from one end in which the donor has the greatest lead, and that lead."""
    tiles, first, last, greatest, from_left, from_right = len(counts), 0, 0, 0.0, 0.0, 0.0
    for taken in range(1, tiles + 1):
        left, right = counts[taken - 1], counts[tiles - taken]
        from_left += left[f.DONOR_GAINS] + left[f.DONOR_LOSSES] - left[f.DONOR_REFUTED]
        from_right += right[f.DONOR_GAINS] + right[f.DONOR_LOSSES] - right[f.DONOR_REFUTED]
        if from_left > greatest:
            first, last, greatest = 0, taken, from_left
        if from_right > greatest:
            first, last, greatest = tiles - taken, tiles, from_right
    return first, last, greatest


@compiled
def _scale(counts: np.ndarray) -> None:
    for own in counts:
        own[f.REVERTED_SHARE] = f.FULL * own[f.REVERTED] / (own[f.REVERTED] + own[f.FOUND] + _SHARE_SMOOTHING)
        own[f.IS_TILE] = f.FULL
        for feature in _LOG_COUNTS:
            own[feature] = log_count(own[feature])
