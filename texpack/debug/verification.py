"""Tests a scenario against the dump: first on a sample of texels, and then on all of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._support.vocabulary import DATA, SPARE
from ..judging.masks import chunks, spread
from ..judging.rules import Rules
from ..storage import Array, bits
from . import evidence, lane_faults
from .causes import Cause
from .evidence import Variety
from .lane_faults import LaneMap
from .noise import FLOOR, Gauge, Noise
from .residuals import Overlay, Residual, ResidualExplainer
from .scenarios import Scenario

_SAMPLE_TEXELS = 160
_AMPLE_EVIDENCE, _BEYOND_DOUBT = 6, 4096  # slots
_OF_READING = ("byte_order", "wrong_dtype")


@dataclass(frozen=True)
class ScenarioMatch:
    """A scenario that reproduces the texels that were looked at."""

    scenario: Scenario
    lanes: LaneMap | None
    causes: tuple[Cause, ...]
    faults: int  # Low coverage counts as one more.
    coverage: float  # the share of the data that it accounts for; the rest it sent out of range
    noise: Noise
    support: float  # the share of the dump's slots that hold an element, by its account
    is_weak: bool  # Chance could have done as well.

    def is_outdone_by(self, other: ScenarioMatch) -> bool:
        """Whether the other leaves far less noise, while explaining at least half as many slots."""
        return self.noise.is_far_above(other.noise) and 2 * other.support >= self.support


def quietest(findings: list[ScenarioMatch]) -> list[ScenarioMatch]:
    return [found for found in findings if not any(map(found.is_outdone_by, findings))] or findings


@dataclass(frozen=True, eq=False)
class Verifier:
    source: Array
    rules: Rules
    gauge: Gauge
    variety: Variety
    suspects: Array  # slots of the dump that are worth a look
    unharmed: Array | None  # the slots as they should be, if the dump is read as it was given
    fitted: int = 0  # how many parameters were read from the dump to make `source`

    def screen(self, scenario: Scenario) -> Iterator[ScenarioMatch]:
        """Test a scenario on a sample. Yields the best match for each order of the lanes."""
        count, width = scenario.got.shape
        wrong = self.suspects // width
        texels = np.union1d(spread(count, _SAMPLE_TEXELS), wrong[wrong < count])
        overlay = Overlay(scenario.got[texels], *scenario.predict_at(self.source, texels), texels)
        for lane_map in self._lane_maps(overlay):
            if findings := self._judge(scenario, lane_map, overlay):
                yield min(quietest(findings), key=lambda found: found.faults)

    def confirm(self, screened: ScenarioMatch) -> list[ScenarioMatch]:
        scenario = screened.scenario
        source, kinds = scenario.predict(self.source)
        return self._judge(scenario, screened.lanes, Overlay(scenario.got, source, kinds))

    def _lane_maps(self, overlay: Overlay) -> list[LaneMap | None]:
        got, wanted = overlay.got[:, :, None], overlay.wanted[:, None, :]
        closeness = np.maximum(1 - self.gauge.errors(got, wanted) / max(self.gauge.limit, 1e-12), 0)
        hits = closeness.any(axis=2) & (overlay.got != 0)
        if 8 * np.count_nonzero(hits) < np.count_nonzero(np.nan_to_num(overlay.got)):
            return [None, *lane_faults.correlated(overlay.got, overlay.wanted, overlay.is_data)]
        return [None, *lane_faults.better_maps(closeness, overlay.kinds)]

    def _judge(self, scenario: Scenario, lane_map: LaneMap | None, overlay: Overlay) -> list[ScenarioMatch]:
        claims = scenario.causes
        if lane_map:
            kinds = lane_faults.mapped(overlay.kinds, lane_map)
            if lane_faults.has_copies(lane_map):  # Whether a copy reaches the padding is left open.
                kinds *= kinds == overlay.kinds
            overlay = Overlay(
                overlay.got, lane_faults.mapped(overlay.source, lane_map), kinds, overlay.texels
            )
            claims += (lane_faults.cause_of(lane_map, scenario.plan.is_buffer),)
        coverage = np.count_nonzero(overlay.is_data) / self.source.size * len(scenario.got) / len(overlay.got)
        if not coverage or (coverage < 0.25 and claims and _has_varied_rest(overlay)):
            return []
        doubt = int(coverage < 0.25 or (coverage < 0.5 and _has_varied_rest(overlay)))
        explainer = ResidualExplainer(overlay, scenario.plan, self.rules, self.gauge, self.variety)
        residuals = explainer.residuals(
            is_alone=not claims, is_fitted=bool(self.fitted), may_change=len(claims) < 2
        )
        findings = []
        for residual in residuals:
            faults = len(claims) + residual.faults + bool(self.fitted)
            causes = claims + residual.causes
            is_comparable = coverage >= 0.95 and not self.fitted  # Only like slots can be compared finely.
            noise = residual.noise if is_comparable else residual.noise._replace(rms=0)
            support = np.count_nonzero(residual.is_explained) / overlay.got.size
            finding = ScenarioMatch(
                scenario, lane_map, causes, faults, float(coverage), noise, float(support), residual.is_weak
            )
            if claims:
                is_news = self._news(scenario, overlay, residual)
                if not self._has_enough(finding, is_news, overlay, residual):
                    continue
                if overlay.texels is None and self._could_be_chance(finding, is_news, overlay, residual):
                    finding = replace(finding, is_weak=True)
            if faults or causes:
                findings.append(replace(finding, faults=faults + doubt))
        return findings

    def _news(self, scenario: Scenario, overlay: Overlay, residual: Residual) -> Array:
        """The wrong slots that the scenario explains. Slots that were right anyway are no evidence."""
        if self.unharmed is None or self.unharmed.shape != scenario.got.shape:
            return residual.is_explained
        got = overlay.got
        unharmed = self.unharmed if overlay.texels is None else self.unharmed[overlay.texels]
        is_news, count, noise = np.zeros(got.shape, bool), 0, residual.noise
        for part, values, right, told, is_explained in chunks(
            is_news, got, unharmed, overlay.wanted, residual.is_explained
        ):
            part[:] = is_explained & self.rules.differ(values, right)
            if noise.level:
                part &= self.gauge.exceed(values, right, min(2 * noise.level, 3 * noise.rms or 1))
                part &= (told != right) | bool(residual.fitted)
            if (count := count + int(np.count_nonzero(part & (values != 0)))) > _BEYOND_DOUBT:
                break
        return is_news

    def _has_enough(
        self, finding: ScenarioMatch, is_news: Array, overlay: Overlay, residual: Residual
    ) -> bool:
        """Whether it explains enough values. A scenario that drops data must explain more."""
        count = int(np.count_nonzero(is_news & (bits(overlay.got) != 0)))
        if overlay.texels is not None or np.count_nonzero(residual.is_explained) == self.source.size:
            return count > 0
        if finding.coverage >= 0.25 and finding.faults == 1:
            return count >= 2
        return count >= _AMPLE_EVIDENCE * max(finding.faults - 1, 1)

    def _could_be_chance(
        self, finding: ScenarioMatch, is_news: Array, overlay: Overlay, residual: Residual
    ) -> bool:
        claims = finding.causes[: len(finding.causes) - len(residual.causes)]
        if all(cause.kind in _OF_READING for cause in claims):
            return False
        if self.variety.is_constant:  # Only the padding shows a move, and its pattern repeats.
            return True
        fitted, level = self.fitted + residual.fitted, residual.noise.level
        is_whole = np.count_nonzero(overlay.kinds == DATA) >= self.source.size
        if self.variety.is_varied and not fitted and (level <= FLOOR or is_whole):
            return bool(np.count_nonzero(is_news & (overlay.got != 0)) < evidence.fewest_values(claims))
        gauge = Gauge.of(overlay.got, self.rules) if residual.fitted else self.gauge
        found = evidence.of_values(overlay.got, is_news, gauge, level, fitted)
        return found < evidence.needed(claims, finding.faults, overlay.got.size)


def _has_varied_rest(overlay: Overlay) -> bool:
    """Whether the slots that a scenario does not predict hold more than a constant fill."""
    got, kinds = overlay.got.reshape(-1), overlay.kinds.reshape(-1)
    slots = spread(got.size, 4096)
    return bool(np.unique(bits(got[slots])[kinds[slots] == SPARE]).size > overlay.got.shape[1])
