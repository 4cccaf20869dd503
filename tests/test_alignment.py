import numpy as np
import pytest
from Bio import Align
from Bio.Seq import Seq
from conftest import random_bases, reverse_complement
from hypothesis import given
from hypothesis import strategies as st

from varclass.genome import bases
from varclass.genome.align.aligner import Aligner, Outcome
from varclass.genome.events import (
    AMBIGUOUS,
    DELETION,
    INSERTION,
    KIND,
    MISSING,
    SUBSTITUTION,
    Genomes,
    apply_events,
    tidy,
)
from varclass.genome.notation import describe
from varclass.genome.proteins import Translator
from varclass.genome.reference import AlignmentRules, Gene, Reference

TEXT = random_bases(1500)
REFERENCE = Reference("simulated", bases.encode(TEXT))
ALIGNER = Aligner(REFERENCE)


def changes(sequence, reference=REFERENCE):
    genomes = Aligner(reference)([sequence.encode()]).genomes
    kinds = (SUBSTITUTION, DELETION, INSERTION, MISSING, AMBIGUOUS)
    return [describe(genomes, reference.sequence, kind)[0] for kind in kinds]


def edited(text, edits):
    for site, removed, added in sorted(edits, reverse=True):
        text = text[:site] + added + text[site + removed :]
    return text


EDITS = st.lists(st.tuples(st.integers(60, 1400), st.integers(0, 9), st.text("ACGT", max_size=9)), max_size=10)


def test_each_kind_of_change_is_written_as_nextclade_does():
    text = TEXT[:200] + "ACGTTGCA" + TEXT[208:400] + "GATTACAC" + TEXT[408:600] + "AACC" + TEXT[604:]
    sequence = edited(
        text, [(0, 10, ""), (201, 1, "T"), (203, 1, "Y"), (402, 3, ""), (602, 0, "GTG"), (900, 50, "N" * 50)]
    )
    assert changes(sequence, Reference("", bases.encode(text))) == [
        "C202T",
        "402-404",
        "602:GTG",
        "1-10,901-950",
        "Y:204",
    ]


@given(EDITS)
def test_applying_the_changes_gives_the_genome_back(edits):
    sequence = edited(TEXT, edits)
    assert bases.decode(apply_events(REFERENCE.sequence, ALIGNER([sequence.encode()]).genomes[0])) == sequence


@given(
    st.lists(
        st.tuples(st.integers(3, 26).map(lambda n: 50 * n), st.integers(0, 9), st.text("ACGT", max_size=9)),
        max_size=6,
        unique_by=lambda edit: edit[0],
    )
)
def test_the_score_matches_a_full_dynamic_programme(edits):
    sequence = edited(TEXT, edits)
    slow = Align.PairwiseAligner(match_score=3, mismatch_score=-1, open_gap_score=-6, extend_gap_score=0)
    events = ALIGNER([sequence.encode()]).genomes[0]
    substituted, deleted, inserted = (events[events[:, KIND] == kind] for kind in (SUBSTITUTION, DELETION, INSERTION))
    columns = len(TEXT) - (deleted[:, 2] - deleted[:, 1]).sum()
    gaps = len(deleted) + len(set(inserted[:, 1]))
    assert 3 * columns - 4 * len(substituted) - 6 * gaps == slow.score(TEXT, sequence)


@pytest.mark.slow
@given(st.lists(EDITS, min_size=1, max_size=4))
def test_cached_stretches_match_fresh_ones(edit_lists):
    # These share a deletion and differ by a base beside it, in more ways than there are slots to remember them.
    near = [[(700, 6, ""), (site, 1, base)] for site in range(680, 730) for base in "ACGTNY" if not 700 <= site < 706]
    sequences = [edited(TEXT, edits).encode() for edits in (*edit_lists, *near, *edit_lists, *near)]
    together = ALIGNER(sequences).genomes
    assert all(np.array_equal(together[index], ALIGNER([one]).genomes[0]) for index, one in enumerate(sequences))


@given(EDITS, st.integers(1, 90))
def test_case_wrapping_gaps_rna_and_strand_change_nothing(edits, width):
    sequence = edited(TEXT, edits)
    wrapped = "\r\n".join(sequence[start : start + width] for start in range(0, len(sequence), width))
    forms = [
        sequence,
        wrapped.lower(),
        f"--{sequence[:70]}---{sequence[70:]}",
        sequence.replace("T", "U"),
        reverse_complement(sequence),
    ]
    genomes = ALIGNER([form.encode() for form in forms]).genomes
    assert all(np.array_equal(genomes[0], genomes[index]) for index in range(1, len(forms)))


@given(
    st.lists(
        st.one_of(
            st.binary(max_size=60),
            st.tuples(st.integers(0, 1500), st.integers(0, 700)).map(lambda at: TEXT[at[0] : sum(at)].encode()),
            st.integers(0, 300).map(lambda n: b"N" * n),
        ),
        max_size=8,
    )
)
def test_any_bytes_give_ordered_events_within_the_reference(pieces):
    events = ALIGNER([b"".join(pieces)]).genomes[0]
    assert (np.diff([0, *events[:, 1:3].ravel(), len(TEXT)]) >= 0).all()


def test_a_kmer_that_recurs_elsewhere_makes_no_phantom_deletion():
    mutated = edited(TEXT, [(500, 1, "A" if TEXT[500] != "A" else "C")])
    decoyed = edited(TEXT, [(1000, 18, mutated[500:518])])
    sequence = decoyed[:500] + mutated[500] + decoyed[501:]
    assert changes(sequence, Reference("", bases.encode(decoyed)))[:3] == [f"{TEXT[500]}501{mutated[500]}", "", ""]


def test_an_ambiguous_gap_takes_its_side_unless_a_codon_boundary_is_near():
    text = TEXT[:299] + "GCAAAAAAAC" + TEXT[309:]
    sequence = edited(text, [(302, 3, "")])

    def deletion(**settings):
        return changes(sequence, Reference("", bases.encode(text), **settings))[1]

    assert deletion() == "302-304"
    assert deletion(alignment=AlignmentRules(gaps_right=True)) == "306-308"
    assert deletion(genes=(Gene("G", ((0, 900),)),)) == "304-306"


def test_a_deletion_hidden_in_ns_is_missing_not_deleted():
    assert changes(edited(TEXT, [(600, 100, "N" * 91)]))[:4] == ["", "", "", "601-700"]


@pytest.mark.parametrize(
    ("sequence", "outcome"),
    [
        ("\n", Outcome.EMPTY),
        ("N" * 900, Outcome.ALL_N),
        (TEXT[:30], Outcome.TOO_SHORT),
        ("MFVFLVLLPLVSSQ" * 20, Outcome.NOT_NUCLEOTIDES),
        (random_bases(1500, seed=1), Outcome.NO_MATCH),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_records_that_cannot_align_say_why(sequence, outcome):
    assert ALIGNER([sequence.encode()]).outcomes[0] == outcome


GENES = (Gene("back", ((700, 1000),), reverse=True), Gene("split", ((100, 200), (300, 500))))


def proteins(sequence, text=TEXT, genes=GENES):
    reference = Reference("", bases.encode(text), genes)
    return [column[0] for column in Translator(reference)(Aligner(reference)([sequence.encode()]).genomes)]


@given(st.dictionaries(st.integers(6, 100).map(lambda n: 11 * n), st.sampled_from("ACGT"), max_size=20))
def test_amino_acid_changes_match_biopython(substitutions):
    sequence, expected = edited(TEXT, [(site, 1, base) for site, base in substitutions.items()]), []
    for gene in GENES:
        coding = [Seq("".join(text[start:end] for start, end in gene.parts)) for text in (TEXT, sequence)]
        old, new = ((one.reverse_complement() if gene.reverse else one).translate() for one in coding)
        expected += [f"{gene.name}:{a}{n}{b}" for n, (a, b) in enumerate(zip(old, new, strict=True), start=1) if a != b]
    assert proteins(sequence)[0] == ",".join(expected)


def test_deletions_frame_shifts_and_stops():
    text = TEXT[:300] + "ATGGAGTTCAGATGGCACCTGAAATAA" + TEXT[327:]  # M E F R W H L K *

    def effect(*edit):
        return proteins(edited(text, [edit]), text, (Gene("S", ((300, 327),)),))

    assert effect(304, 6, "") == ["S:R4G", "S:E2-,S:F3-", "", ""]
    assert effect(314, 1, "A") == ["S:W5*", "", "", "S:W5*"]
    assert effect(316, 1, "") == ["", "", "S:7-9", ""]
    assert effect(316, 1, "N") == ["", "", "", ""]


def test_a_frame_shift_ends_at_the_indel_that_restores_the_frame():
    text = TEXT[:300] + "ATGGAGTTCAGATGGCACCTGAAACGTATCGACTGTGCATAA" + TEXT[342:]  # M E F R W H L K R I D C A *
    genes = (Gene("S", ((300, 342),)),)
    assert proteins(edited(text, [(310, 1, ""), (331, 2, "")]), text, genes)[2] == "S:5-11"


def test_an_insertion_shifts_the_frame_unless_its_length_is_unsure():
    translate = Translator(Reference("", REFERENCE.sequence, (Gene("S", ((300, 327),)),)))
    genomes = Genomes.of([np.array([[INSERTION, 310, 310, base]]) for base in bases.encode("CN")])
    assert translate(genomes).frame_shifts == ["S:5-9", ""]


def test_a_deletion_on_either_side_of_ns_is_missing():
    for run in ([[DELETION, 5, 8, 0], [MISSING, 8, 20, bases.N]], [[MISSING, 5, 17, bases.N], [DELETION, 17, 20, 0]]):
        tidied = np.empty((2, 4), np.int32)
        assert tidied[: tidy(np.array(run, np.int32), tidied)].tolist() == [[MISSING, 5, 20, bases.N]]


def test_fifty_bases_are_enough_and_one_foreign_character_in_twenty_is_borne():
    records = (TEXT[:49], TEXT[:50], TEXT[:190] + "E" * 10, TEXT[:189] + "E" * 11)
    outcomes = ALIGNER([one.encode() for one in records]).outcomes.tolist()
    assert outcomes == [Outcome.TOO_SHORT, Outcome.FORWARD, Outcome.FORWARD, Outcome.NOT_NUCLEOTIDES]
