import numpy as np
from small_virus import change_name, events_of, keys, new_draft, sequence, sites_of

from varclass.genome.changes import key_starts
from varclass.genome.events import LabelledGenome
from varclass.genome.lineages import PangoNames
from varclass.io.barcodes import Barcodes
from varclass.lineage.scheme import sources
from varclass.lineage.scheme.draft import Haplotype
from varclass.lineage.scheme.from_barcodes import add_barcodes
from varclass.lineage.scheme.from_genomes import add_unknown_lineages, learn_from


def labelled(label, changed, unread=(), date=""):
    return LabelledGenome(events_of(sequence(changed, unread)), label, date=date)


def sites(haplotype):
    return set(key_starts(haplotype.keys).tolist())


def test_a_new_lineage_is_the_majority_of_the_genomes_that_read_each_site():
    draft = new_draft()
    genomes = [
        labelled("C", [7300, 7400, 7500]),
        labelled("C", [7300, 7400]),
        labelled("C", [7300], unread=[7500]),
        labelled("C", [], unread=[7500]),
        labelled("C", [], unread=[7400, 7500]),
    ]
    add_unknown_lineages(draft, [*genomes, labelled("C", [7300, 7700], unread=[7400, 7500])])
    assert sites(draft.founder("C")) == {7300}  # 7400 and 7500 are in only half of those that read them
    add_unknown_lineages(draft, [genomes[0]._replace(label="D"), *[genomes[2]._replace(label="D")] * 2])
    assert sites(draft.founder("D")) == {7300, 7500}


def test_a_change_makes_a_haplotype_once_two_genomes_share_it():
    draft, own = new_draft(), sites_of("A.2")
    places = learn_from(draft, [labelled("A.2", own | extra) for extra in ({7300, 7400}, {7300}, {7500})])
    (learnt,) = (one for one in draft.haplotypes if one.learnt)
    assert (sites(learnt), learnt.lineage, learnt.count) == (own | {7300}, "A.2", 2)
    assert places[2] == learnt.parent == draft.facts["A.2"].founder


def test_an_unread_site_is_not_learnt_as_a_loss():
    draft = new_draft()
    learn_from(draft, [labelled("A.2", sites_of("A.2"), unread=[100])] * 3)
    assert not any(one.learnt for one in draft.haplotypes) and draft.founder("A.2").count == 3


def test_a_lineage_is_first_seen_on_its_earliest_date_that_has_a_month():
    draft = new_draft()
    learn_from(draft, [labelled("B", sites_of("B"), date=day) for day in ("2024-05-02", "2024-03", "2023", "2024-09")])
    assert (draft.facts["B"].first_seen, draft.facts["B"].dated_genomes) == ("2024-03", 3)


def test_a_new_barcode_adopts_only_the_haplotypes_with_all_its_defining_changes():
    draft, own = new_draft(), sites_of("A.1")
    draft.pango = PangoNames({})
    older = [
        Haplotype(keys(draft, changed), "A.1", draft.facts["A.1"].founder)
        for changed in ({500, 1500, 7300, 7400, 7500}, {500, 1500, 7300}, own | {7300, 7400})
    ]
    for haplotype in older:
        draft.append(haplotype)
    columns, barcodes = [500, 1500, 2500, 7300, 7400], {"A.1": own, "A.1.9": {500, 1500, 7300, 7400}}
    carried = np.array([[site in barcode for site in columns] for barcode in barcodes.values()])
    add_barcodes(draft, Barcodes("", list(barcodes), list(map(change_name, columns)), carried), {})
    assert [one.lineage for one in older] == ["A.1.9", "A.1", "A.1"]


def test_a_recombinant_has_a_who_name_only_if_its_parents_share_one():
    draft = new_draft(**{"A.1": {"variant": "Alpha"}, "A.2": {"variant": "Beta"}})
    draft.pango = PangoNames({"XA": ["A.1.1", "A.1.2"], "XB": ["A.1", "A.2"]})
    for name in ("XA", "XB"):
        draft.found(name, None, draft.facts["B"])
    sources.inherit_variants(draft)
    assert [draft.facts[name].variant for name in ("A.1.1", "XA", "XB", "A")] == ["Alpha", "Alpha", "", ""]
