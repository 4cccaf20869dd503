"""How well the results point at false bases, where each damaged genome's clean twin is known."""

from collections.abc import Sequence

import numpy as np

from varclass.genome.events import START, is_change
from varclass.io.results import Result
from varclass.lineage.flags.regions import Region
from varclass.lineage.simulate.differences import differing_sites

_LEAST_FALSE_SITES = 4
Twins = Sequence[tuple[np.ndarray, np.ndarray]]  # each genome's events: clean, and damaged


def region_figures(twins: Twins, results: Sequence[Result], length: int) -> tuple[float, float]:
    """The share of false sites that lie in `suspect_regions`, and the regions' share of the genome."""
    inside = total = covered = 0
    for (clean, damaged), result in zip(twins, results, strict=True):
        sites = differing_sites(clean, damaged) + 1
        regions = [Region.parse(one) for one in result.suspect_regions.split(",") if one]
        inside += sum(np.count_nonzero((one.start <= sites) & (sites <= one.end)) for one in regions)
        total, covered = total + len(sites), covered + sum(one.end - one.start + 1 for one in regions)
    return inside / total, covered / length / len(results)


def plainly_contaminated(twins: Twins, results: Sequence[Result]) -> list[Result]:
    """Of those that differ from their twin at four sites or more, one of them a change gained."""
    chosen = []
    for (clean, damaged), result in zip(twins, results, strict=True):
        sites = differing_sites(clean, damaged)
        if len(sites) >= _LEAST_FALSE_SITES and np.isin(sites, damaged[is_change(damaged), START]).any():
            chosen.append(result)
    return chosen


def share_with(flag: str, results: Sequence[Result]) -> float:
    return sum(bool(result.finding(flag)) for result in results) / len(results)
