"""Plausible mistakes, by area, each with a test that catches it. faults.py puts them in."""

from typing import NamedTuple


class Fault(NamedTuple):
    name: str
    file: str
    text: str  # must occur exactly once in the file
    replacement: str
    test: str  # must need no ../shared


FAULTS: dict[str, list[Fault]] = {
    "training": [
        Fault(
            "learning-rates-zero",
            "varclass/lineage/train/train.py",
            "    settings = job.settings\n",
            "    settings = replace(job.settings, learning_rate=0, prototype_rate=0)\n",
            "tests/test_learning.py::test_training_lowers_the_held_out_loss",
        ),
        Fault(
            "temperature-always-one",
            "varclass/lineage/train/calibration.py",
            "return round(float(_TEMPERATURES[losses.argmin()]), 4)",
            "return 1.0",
            "tests/test_learning.py::test_overconfident_votes_get_a_higher_temperature",
        ),
        Fault(
            "held-out-raises",
            "varclass/lineage/train/train.py",
            "    if held_out:\n",
            "    if held_out:\n        raise RuntimeError\n",
            "tests/test_learning.py::test_held_out_genomes_calibrate_and_then_join_the_scheme",
        ),
        Fault(
            "hidden-change-remembered",
            "varclass/lineage/train/hiding.py",
            "(first <= self._first_carriers[tokens])",
            "(first < self._first_carriers[tokens])",
            "tests/test_learning.py::test_a_change_that_only_hidden_lineages_have_is_new",
        ),
    ],
    "growth": [
        Fault(
            "threshold-never-doubles",
            "varclass/core/history.py",
            "settings.first_threshold * 2**self.wasted_births",
            "settings.first_threshold",
            "tests/test_growth.py::test_without_trials_each_wasted_birth_doubles_the_threshold",
        ),
        Fault(
            "every-birth-kept",
            "varclass/core/trainer.py",
            "is_kept = verdict.larger_pays == grew",
            "is_kept = True",
            "tests/test_growth.py::test_a_birth_that_does_not_pay_leaves_no_trace_and_ends_growth",
        ),
        Fault(
            "never-stops-early",
            "varclass/core/schedule.py",
            "if has_stalled and may_end:",
            "if has_stalled and not may_end:",
            "tests/test_learning.py::test_the_schedule_ends_soon_after_the_held_out_loss_stops_falling",
        ),
    ],
    "alignment": [
        Fault(
            "fifty-bases-too-short",
            "varclass/genome/align/aligner.py",
            "if read < MIN_BASES:",
            "if read <= MIN_BASES:",
            "tests/test_alignment.py::test_fifty_bases_are_enough_and_one_foreign_character_in_twenty_is_borne",
        ),
        Fault(
            "cache-ignores-bases",
            "varclass/genome/align/cache.py",
            "is_new |= keys[slot, index] != value",
            "is_new |= index < _KEY_HEAD and keys[slot, index] != value",
            "tests/test_alignment.py::test_cached_stretches_match_fresh_ones",
        ),
        Fault(
            "gaps-ignore-codons",
            "varclass/genome/align/aligner.py",
            "gap_open[boundaries[::3]]",
            "gap_open[boundaries[1::3]]",
            "tests/test_alignment.py::test_an_ambiguous_gap_takes_its_side_unless_a_codon_boundary_is_near",
        ),
    ],
    "proteins": [
        Fault(
            "frame-never-restored",
            "varclass/genome/proteins.py",
            "changes[shift_row, _LAST_CODON] = last",
            "changes[shift_row, _LAST_CODON] = gene_end - 1",
            "tests/test_alignment.py::test_a_frame_shift_ends_at_the_indel_that_restores_the_frame",
        ),
        Fault(
            "unsure-insertion-shifts",
            "varclass/genome/proteins.py",
            "(kind != INSERTION or start == unsure_site)",
            "kind != INSERTION",
            "tests/test_alignment.py::test_an_insertion_shifts_the_frame_unless_its_length_is_unsure",
        ),
    ],
    "calls": [
        Fault(
            "loss-is-no-evidence",
            "varclass/lineage/child_evidence.py",
            "seen += is_absent if kind == LOST else",
            "seen += False if kind == LOST else",
            "tests/test_calls.py::test_however_probable_a_lineage_is_one_of_its_defining_changes_must_be_seen",
        ),
        Fault(
            "temperature-ignored",
            "varclass/lineage/calls.py",
            "scheme.tree, float(temperature),",
            "scheme.tree, 1.0,",
            "tests/test_calls.py::test_a_higher_temperature_softens_the_confidence",
        ),
        Fault(
            "blank-fragment-called",
            "varclass/lineage/classifier.py",
            "_LEAST_BLANK_COVERAGE = 0.5",
            "_LEAST_BLANK_COVERAGE = 0.05",
            "tests/test_calls.py::test_a_fragment_without_a_known_change_is_not_called_the_references_lineage",
        ),
    ],
    "flags": [
        Fault(
            "mixture-share-halved",
            "varclass/lineage/flags/mixtures.py",
            "_MIN_MIXED_SHARE = 0.4",
            "_MIN_MIXED_SHARE = 0.2",
            "tests/test_flags.py::test_a_mixture_must_show_at_two_fifths_of_the_sites_where_its_lineages_differ",
        ),
        Fault(
            "breakpoint-off-by-one",
            "varclass/lineage/flags/recombinants.py",
            "tree.starts[tokens[first]] + 1,",
            "tree.starts[tokens[first]],",
            "tests/test_flags.py::test_a_recombinants_breakpoint_lies_between_the_last_site_of_one_parent_and_the_first_of_the_other",
        ),
        Fault(
            "close-reversions-are-backfill",
            "varclass/lineage/flags/private_changes.py",
            "_BACKFILL_SPAN = 10",
            "_BACKFILL_SPAN = 1",
            "tests/test_flags.py::test_backfill_is_a_stretch_of_reversions_or_three_apart",
        ),
        Fault(
            "cluster-window-too-wide",
            "varclass/lineage/flags/private_changes.py",
            "if last - first < window:",
            "if last - first <= window:",
            "tests/test_flags.py::test_a_cluster_is_more_than_six_private_substitutions_within_the_window",
        ),
        Fault(
            "novelty-floor-dropped",
            "varclass/lineage/flags/flagger.py",
            "max(coverage, _LEAST_NOVEL_COVERAGE)",
            "coverage",
            "tests/test_flags.py::test_novelty_starts_at_the_limit_which_falls_with_coverage_to_three_fifths",
        ),
        Fault(
            "mixture-hides-findings",
            "varclass/lineage/classifier.py",
            "(mixture, *consensus.findings)",
            "(mixture,)",
            "tests/test_flags.py::test_minor_alleles_add_a_mixture_to_the_consensus_own_findings",
        ),
    ],
    "qc": [
        Fault(
            "limit-only-warns",
            "varclass/genome/qc.py",
            "if score >= _FAIL else",
            "if score > _FAIL else",
            "tests/test_qc.py::test_a_rule_warns_three_tenths_of_the_way_to_its_limit_and_fails_at_it",
        ),
        Fault(
            "labelled-counted-twice",
            "varclass/genome/qc.py",
            "(self.labelled_weight - 1)",
            "self.labelled_weight",
            "tests/test_qc.py::test_reversions_and_other_clades_changes_weigh_more",
        ),
        Fault(
            "known-stop-off-by-one",
            "varclass/genome/qc.py",
            "{one['codon'] + 1}",
            "{one['codon']}",
            "tests/test_qc.py::test_the_datasets_known_stops_and_frame_shifts_are_excused",
        ),
    ],
    "scheme": [
        Fault(
            "unread-counts-against",
            "varclass/lineage/scheme/from_genomes.py",
            "2 * carriers > readers",
            "2 * carriers > len(members)",
            "tests/test_scheme.py::test_a_new_lineage_is_the_majority_of_the_genomes_that_read_each_site",
        ),
        Fault(
            "pairs-teach-nothing",
            "varclass/lineage/scheme/from_genomes.py",
            "if count < MIN_RECURRENCE:",
            "if count <= MIN_RECURRENCE:",
            "tests/test_scheme.py::test_a_change_makes_a_haplotype_once_two_genomes_share_it",
        ),
        Fault(
            "adopts-on-any-change",
            "varclass/lineage/scheme/draft.py",
            "_has(keys, gained).all()",
            "_has(keys, gained).any()",
            "tests/test_scheme.py::test_a_new_barcode_adopts_only_the_haplotypes_with_all_its_defining_changes",
        ),
        Fault(
            "any-parents-who-name",
            "varclass/lineage/scheme/sources.py",
            "if len(shared) == 1 else",
            "if shared else",
            "tests/test_scheme.py::test_a_recombinant_has_a_who_name_only_if_its_parents_share_one",
        ),
    ],
    "explanations": [
        Fault(
            "descendant-as-rival",
            "varclass/lineage/explainer.py",
            "~scheme.hierarchy.subtree(lineage)[lineages]",
            "lineages != lineage",
            "tests/test_explain.py::test_the_runner_up_is_no_descendant_and_the_parent_is_a_rival_too",
        ),
        Fault(
            "loss-read-as-gain",
            "varclass/lineage/explainer.py",
            "(_GAINED if gained else _LOST)",
            "_GAINED",
            "tests/test_explain.py::test_a_change_that_the_lineage_lost_is_found_by_its_absence",
        ),
        Fault(
            "absence-counts-for",
            "varclass/lineage/explainer.py",
            "-sign * self._outputs",
            "sign * self._outputs",
            "tests/test_explain.py::test_the_parts_sum_to_the_models_real_margin",
        ),
    ],
    "reports": [
        Fault(
            "negative-control-lenient",
            "varclass/report/run.py",
            "= 0.10, 0.83",
            "= 0.30, 0.83",
            "tests/test_alerts.py::test_a_control_is_judged_by_its_coverage_and_its_expected_lineage",
        ),
        Fault(
            "early-date-off-by-one",
            "varclass/report/run.py",
            "> _EARLY:",
            ">= _EARLY:",
            "tests/test_alerts.py::test_a_date_is_early_over_120_days_before_the_first_of_ten_dated_genomes",
        ),
        Fault(
            "only-identical-grouped",
            "varclass/report/relatedness.py",
            "distances <= NEAR_IDENTICAL",
            "distances < NEAR_IDENTICAL",
            "tests/test_alerts.py::test_well_covered_samples_one_snp_apart_are_grouped",
        ),
        Fault(
            "controls-exported",
            "varclass/report/exports.py",
            " if not one.sample.control for",
            " for",
            "tests/test_alerts.py::test_controls_are_not_exported_as_patients_results",
        ),
    ],
}
