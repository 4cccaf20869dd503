import numpy as np
import pytest
import torch
from conftest import TOY_REFERENCE

from varclass.genome.changes import events_of, key_bases
from varclass.genome.events import AMBIGUOUS, DELETION, MISSING, SUBSTITUTION, Genomes, LabelledGenome, lay_over
from varclass.lineage.model import LineageModel
from varclass.lineage.readout import ABSENT, SEEN, UNKNOWN, observe
from varclass.lineage.scheme.labels import Labels
from varclass.lineage.simulate.damage import BACKFILL, CONTAMINATION, damaged_at_random, overwrite
from varclass.lineage.simulate.differences import differing_sites
from varclass.lineage.simulate.genomes import Simulator
from varclass.lineage.tokens import TokenSettings, VariantTokeniser, variant_kmers
from varclass.lineage.train.examples import Examples
from varclass.lineage.train.task import LineageTask, untrained_outputs
from varclass.lineage.train.voting import as_tokens, cast_votes
from varclass.models.store import open_model


@pytest.fixture(scope="module")
def model():
    return LineageModel(open_model(None))


def damaged_genomes(scheme, count, seed=0):
    rng, simulator = np.random.default_rng(seed), Simulator(scheme)
    genomes = Genomes.of([simulator.genome(simulator.haplotype(rng), rng) for _ in range(count)])
    return damaged_at_random(genomes, rng.permutation(count), scheme.reference, rng)[0]


def test_scores_match_a_plain_sum_over_each_haplotype(model):
    scheme, genomes = model.scheme, damaged_genomes(model.scheme, 6)
    observed, _, encoded, outputs, scores, _ = model.score(genomes)
    tree = scheme.tree
    for haplotype in np.random.default_rng(0).choice(len(tree.parents), 25):
        for lane in range(len(genomes)):
            rows = range(genomes.offsets[lane], genomes.offsets[lane + 1])
            votes = {observed.tokens[row]: outputs[lane, encoded.places[row], 0] for row in rows}
            total = tree.log_priors[haplotype]
            for token in scheme.tokens_of(haplotype):
                if observed.states[token, lane] == SEEN:
                    total += votes[token]
                elif observed.states[token, lane] == ABSENT:
                    total -= outputs[lane, tree.slots[token] // 2, 1 + tree.slots[token] % 2]
            assert scores[haplotype, lane] == pytest.approx(total, abs=0.01)


def test_the_bundled_network_votes_the_same_in_torch(model):
    from varclass.core.network import Network
    from varclass.models.job import snapshot_of

    scored = model.score(damaged_genomes(model.scheme, 8))
    expected = cast_votes(Network.restore(snapshot_of(model.file)), as_tokens(scored.encoded))
    np.testing.assert_allclose(scored.outputs[scored.encoded.mask], expected[scored.encoded.mask], atol=2e-3)


def test_only_a_base_that_was_read_counts_against_a_change(bundled):
    tree = bundled.tree
    token = int(np.flatnonzero(tree.starts == 23402)[key_bases(tree.keys[tree.starts == 23402]) == 4][0])  # A23403G
    cases = {
        SEEN: [[[SUBSTITUTION, 23402, 23403, 4]]],
        # The code is for A or T, and so rules G out.
        ABSENT: [[[SUBSTITUTION, 23402, 23403, 8]], [[MISSING, 23403, 23500, 15]], [[AMBIGUOUS, 23402, 23403, 9]]],
        UNKNOWN: [[[MISSING, 0, 23403, 15]], [[AMBIGUOUS, 23402, 23403, 5]], [[DELETION, 23400, 23406, 0]]],
    }
    for state, genomes in cases.items():
        assert (observe(Genomes.of([np.array(one) for one in genomes]), tree).states[token] == state).all()


def test_the_compiled_gradient_matches_finite_differences(toy):
    scheme = LineageModel(open_model(toy.model)).scheme
    task = LineageTask(VariantTokeniser(scheme, TokenSettings()), Examples(scheme, [], []))
    batch, rng = task.batch(0, 32, np.random.default_rng(0)), np.random.default_rng(1)
    outputs = torch.tensor(
        rng.uniform(0.2, 1.5, untrained_outputs(batch).shape), dtype=torch.float32, requires_grad=True
    )
    task.compiled_loss(outputs, batch.targets)[0].backward()
    for _ in range(4):
        direction = np.float32(0.02) * rng.standard_normal(outputs.shape, np.float32)
        up, down = (
            task.measure(batch.targets, outputs.detach().numpy() + sign * direction)[0].mean() for sign in (1, -1)
        )
        assert (up - down) / 2 == pytest.approx((outputs.grad.numpy() * direction).sum(), rel=0.02, abs=2e-6)


def test_overwriting_matches_editing_the_aligned_bases(bundled):
    genomes, reference, rng = damaged_genomes(bundled, 12), bundled.reference.sequence, np.random.default_rng(0)

    def aligned(events):
        sequence = reference.copy()
        lay_over(sequence, events)
        return sequence

    for index in range(len(genomes) - 1):
        cuts = np.sort(rng.integers(len(reference), size=7))
        from_donor = np.searchsorted(cuts, np.arange(len(reference)), side="right") % 2 == 1
        expected = np.where(from_donor, aligned(genomes[index + 1]), aligned(genomes[index]))
        actual = aligned(overwrite(genomes[index], genomes[index + 1], cuts, len(reference)))
        assert ((actual == expected) | ((expected == 0) & (actual == 15))).all()


def test_differing_sites_match_a_comparison_of_the_aligned_bases(bundled):
    genomes = damaged_genomes(bundled, 20)
    for index in range(len(genomes) - 1):
        pair = [one[one[:, 0] != DELETION] for one in (genomes[index], genomes[index + 1])]
        first, second = aligned = np.tile(bundled.reference.sequence, (2, 1))
        for sequence, events in zip(aligned, pair, strict=True):
            lay_over(sequence, events)
        assert differing_sites(*pair).tolist() == np.flatnonzero((first != second) & (aligned != 15).all(0)).tolist()


def test_the_tiles_marked_false_are_those_whose_bases_changed(model, monkeypatch):
    scheme, seen = model.scheme, {}

    def watched(whole, *rest):
        seen["whole"], (seen["damaged"], seen["kinds"]) = whole, (made := damaged_at_random(whole, *rest))
        return made

    monkeypatch.setattr("varclass.lineage.train.task.damaged_at_random", watched)
    false = LineageTask(model.tokeniser, Examples(scheme, [], [])).batch(0, 64, np.random.default_rng(0)).targets.false
    assert set(seen["kinds"]) == set(range(6))
    for index, kind in enumerate(seen["kinds"]):
        sites = differing_sites(seen["whole"][index], seen["damaged"][index])
        tiles = set(sites * scheme.tiles // len(scheme.reference)) if kind in (BACKFILL, CONTAMINATION) else set()
        marked, foreign = (set(np.flatnonzero(one)) for one in false[index, : scheme.tiles].T)
        assert marked == tiles and foreign == (tiles if kind == CONTAMINATION else set())


@pytest.mark.parametrize("k", [3, 8])
def test_a_token_is_its_change_between_reference_flanks(toy, k):
    from varclass.genome.bases import decode

    scheme = LineageModel(open_model(toy.model)).scheme
    for (_, site, _, base), kmer in zip(events_of(scheme.tree.keys), variant_kmers(scheme, k), strict=True):
        assert (
            decode(kmer)
            == TOY_REFERENCE[site - k // 2 : site] + decode(base) + TOY_REFERENCE[site + 1 : site + k - k // 2]
        )


def test_an_old_label_allows_descendants_named_later(bundled):
    labels = Labels(bundled)

    def allowed(as_of):
        column = labels.allowed(*labels.numbered([LabelledGenome(None, "JN.1", as_of)]))[:, 0]
        return {bundled.hierarchy.names[lineage] for lineage in bundled.haplotypes.lineages[column]}

    assert allowed("") == {"JN.1"}
    assert {"JN.1", "KP.3"} <= allowed("2023-10-15")
    assert not {"BA.2.86.1", "XEC"} & allowed("2023-10-15")
    assert "KP.3" not in allowed("2025-01-01")
