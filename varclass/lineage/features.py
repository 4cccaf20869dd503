"""What a token says besides its name. Trained models depend on the order, and on scales that give 0 to about 3."""

import math

from varclass.jit.compiled import compiled

# Of a tile, against the nearest haplotype:
IS_TILE = 0  # FULL
UNREAD = 1  # the share of it that is unread, of FULL
FOUND = 2  # log count: the haplotype's changes that the genome shows
REVERTED = 3  # log count: those that it was read to lack
HIDDEN = 4  # log count: those at sites that weren't read
PRIVATE = 5  # log count: known changes that the haplotype lacks
COMMON_PRIVATE = 6  # log count: the same, each weighted by its COMMONNESS, as a contaminant's would be high
NEW = 7  # log count: changes outside the vocabulary
CODES = 8  # log count: ambiguity codes
REVERTED_SHARE = 9  # reverted / (reverted + found), smoothed, of FULL
# Of a change in this genome:
IS_PRIVATE = 10  # FULL if the haplotype lacks it
NEAR_GAP = 11  # FULL beside an unread stretch, and less further from one
# Of a change in any genome:
IS_DELETION = 12  # 1
ORIGINS = 13  # log(1 + times that it arose in published haplotypes)
LEARNT_ORIGINS = 14  # log(1 + times that it arose in learnt ones)
COMMONNESS = 15  # log(1 + haplotypes in a thousand that carry it), scaled

# Model format 1 ends here. Of a tile, at the sites where the donor and the nearest haplotype differ:
DONOR_GAINS = 16  # log count: the genome has the donor's change
DONOR_LOSSES = 17  # log count: it lacks a change, as the donor does
DONOR_REFUTED = 18  # log count: it sides with the nearest haplotype
DONOR_CODES = 19  # log count: it has an ambiguity code
# Of a tile:
RARE_REVERTED = 20  # log count: reverted substitutions that few haplotypes carry, as a lineage's own are
DELETIONS_REVERTED = 21  # log count
ON_SPLICE = 22  # FULL on the donor's side of the best single breakpoint
# Of a change in this genome:
IS_DONORS = 23  # FULL if the donor has it and the nearest haplotype doesn't
# Of the whole genome, the same in every token:
ALL_DONOR_GAINS = 24  # log count
ALL_REVERTED = 25  # log count: of substitutions that aren't rare
ALL_PRIVATE = 26  # log count: known or new
SPLICE_GAIN = 27  # log count: the mismatches that the best single breakpoint saves
OFF_SPLICE = 28  # log count: sites on its other side that speak for the donor
ALL_UNREAD = 29  # of FULL
NEAREST_RARITY = 30  # minus its log prior, scaled
ROOT_RARITY = 31  # the same of its root lineage with all descendants
FEATURES = 32

FULL = 2
_LOG_COUNT_SCALE = 1.5


@compiled
def log_count(count: float) -> float:
    return _LOG_COUNT_SCALE * math.log1p(count) if count > 0 else 0.0
