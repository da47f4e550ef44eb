"""Whether a core's netlist is right: plainly, under stalls, and from any power-up state."""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from fobos.dut.condition import Condition
from fobos.dut.description import Dut
from fobos.dut.interfaces import CaseResult, KnownAnswer, all_passed
from fobos.errors import InputError
from fobos.hdl.netlist import Netlist
from fobos.sim.lanes import LANES
from fobos.sim.simulator import OutputStream, Simulator, Stimulus
from fobos.util.parallel import map_on_threads
from fobos.util.progress import progress

ConditionName = Literal["as-given", "stalls", "power-up"]

_AS_GIVEN = "as given"
_STALLS = "under random stalls"
_POWER_UP = "from a random power-up state"
_EXPLAINED = 5
_BLAMED_CASES = 64
# A bus pauses half of the time, which makes a core that waits for it about twice as slow.
_SLOWDOWN, _SPARE_CYCLES = 4, 256


@dataclass(frozen=True)
class Check:
    """The result of `fobos.check_core`."""

    passed: int
    """The number of cases that were right under every condition."""
    failed: int
    """The number of cases that were wrong under some condition."""
    skipped: int
    """The number of cases that the core is not meant for, such as hashes for a core without a hash.
    """
    left_out: int
    """The number of cases that were not tried, because of the limit on their number."""
    passed_by_condition: dict[str, int]
    """The number of right cases under each condition.

    If none is right as given, no other is tried.
    """
    stalled_buses: list[str]
    """The names of the buses that were stalled."""
    failing_buses: list[str]
    """The buses whose stalls alone break a case that is right as given."""
    has_reference: bool
    """Whether there were right outputs to compare with.

    If not, the check shows only that the masks change no output.
    """
    followed: list[str]
    """The names of the cases that end only when another message follows."""
    failures: list[str]
    """An explanation of each of the first few failures."""
    first_failure: CaseResult | None

    @property
    def is_right_as_given(self) -> bool:
        """Whether every case is right without stalls or a random state. A capture needs no more."""
        return self.passed_by_condition[_AS_GIVEN] == self.passed + self.failed


def check_known_answers(core: Dut, netlist: Netlist, stalls: bool = False) -> int:
    """Raises if `core check` would fail a case as given. Returns the number of single operations.

    A campaign runs one operation after another, and without a model the netlist is its own
    reference, so nothing later would show that it is wrong in such a sequence.
    """
    interface = core.connect()
    answers, _ = interface.known_answers()
    cases = [case for answer in answers for case in (*answer.cases, *answer.extra_cases)]
    all_passed(core, interface.replay(netlist, cases, Condition(stalls)))
    return sum(len(answer.cases) for answer in answers)


def check_cases(
    core: Dut,
    netlist: Netlist,
    answers: Sequence[KnownAnswer],
    skipped: int = 0,
    *,
    conditions: Collection[ConditionName] = (),
    buses: Collection[str] = (),
    most_answers: int | None = None,
) -> Check:
    """Runs every case of those answers under each condition, and counts the answers that pass.

    The cases always run as given. `conditions` limits the others, and `buses` those that stall.
    With `most_answers`, the same sample of that size is tried each time. Raises InputError if the
    choice asks for stalls that the core cannot have.
    """
    chosen = _sample(answers, most_answers)
    # A block takes as long as its slowest case, so the longer extra cases go last.
    owned = [(at, case) for at, one in enumerate(chosen) for case in one.cases]
    owned += [(at, case) for at, one in enumerate(chosen) for case in one.extra_cases]
    owners, replays = [at for at, _ in owned], _Replays(core, netlist, [case for _, case in owned])
    stalled = _chosen_buses(core, replays.first_stimulus(), conditions, buses)
    others = {_STALLS: Condition(frozenset(stalled))} if stalled else {}
    if not conditions or "power-up" in conditions:
        others[_POWER_UP] = Condition(scrambled=True)

    with progress(f"Checking {core.name}", (1 + len(others)) * len(owned)) as reached:
        done = itertools.count(1)

        def step() -> None:
            reached(min(next(done), (1 + len(others)) * len(owned)))

        wrong = {_AS_GIVEN: replays.as_given(step)}
        # With no answer right, the rest would tell no more, and hung cases are slow.
        if len({owners[index] for index in wrong[_AS_GIVEN]}) < len(chosen):
            wrong |= {when: replays.under(one, step) for when, one in others.items()}

    suspects = sorted(wrong.get(_STALLS, {}).keys() - wrong[_AS_GIVEN].keys())
    blame = replays.by_bus(suspects, stalled) if suspects else {}
    failed: dict[int, tuple[str, CaseResult]] = {}
    for when, results in wrong.items():
        for index in sorted(results, key=lambda index: (owners[index], index)):
            alone = [(f"{when} on {bus}", own[index]) for bus, own in blame.items() if index in own]
            failed.setdefault(owners[index], alone[0] if alone else (when, results[index]))
    first = list(failed.values())[:_EXPLAINED]
    return Check(
        passed=len(chosen) - len(failed),
        failed=len(failed),
        skipped=skipped,
        left_out=len(answers) - len(chosen),
        passed_by_condition={
            when: len(chosen) - len({owners[index] for index in results})
            for when, results in wrong.items()
        },
        stalled_buses=stalled if _STALLS in wrong else [],
        failing_buses=[bus for bus, results in blame.items() if results],
        has_reference=any(answer.has_results for answer in chosen),
        followed=sorted(replays.followed & {case.name for one in chosen for case in one.cases}),
        failures=[f"{result.name}, {when}: {result.explain()}" for when, result in first],
        first_failure=first[0][1] if first else None,
    )


def _sample(answers: Sequence[KnownAnswer], most: int | None) -> Sequence[KnownAnswer]:
    """Files go by length or take turns by kind, so neither the first nor every nth would do."""
    if most is None or most >= len(answers):
        return answers
    return [answers[at] for at in sorted(np.random.default_rng(0).permutation(len(answers))[:most])]


def _chosen_buses(
    core: Dut, stimulus: Stimulus, conditions: Collection[ConditionName], buses: Collection[str]
) -> list[str]:
    """Only a bus on which the bench drives a handshake can pause."""
    if conditions and "stalls" not in conditions:
        if buses:
            raise InputError("--bus chooses what stalls, so --condition must include stalls")
        return []
    ports = [*stimulus.streams, *stimulus.random]
    known = [
        port.name
        for port in ports
        if (port.ready if isinstance(port, OutputStream) else port.valid) is not None
    ]
    if not known and (conditions or buses):
        raise InputError(f"{core.name} has no bus with a handshake, so nothing can stall")
    wanted = {bus.lower() for bus in buses}
    if unknown := wanted - {bus.lower() for bus in known}:
        raise InputError(f"--bus: {core.name} has no {min(unknown)!r}; it has {', '.join(known)}")
    return [bus for bus in known if not wanted or bus.lower() in wanted]


class _Replays:
    """Runs a core's cases, first as given. Its methods return the failures, by their index."""

    def __init__(self, core: Dut, netlist: Netlist, cases: Sequence[Any]) -> None:
        self._replay, self._cases = partial(core.connect().replay, netlist), cases
        self._simulator = Simulator(core.name, netlist, "settled")
        self._busy_cycles: list[int] = []
        self._short_wait: int | None = None
        self.followed: set[str] = set()

    def first_stimulus(self) -> Stimulus:
        """That of the first case, which is not run to its end."""
        return next(self._replay(self._cases[:1], Condition(longest_wait=1))).stimulus

    def as_given(self, step: Callable[[], None]) -> dict[int, CaseResult]:
        failures = {}
        for index, result in enumerate(self._replay(self._cases)):
            if not result.passed:
                failures[index] = result
            if result.followed:
                self.followed.add(result.name)
            self._busy_cycles.append(result.busy_cycles)
            self._full_wait = result.stimulus.longest_wait
            step()
        self._short_wait = _SLOWDOWN * max(self._busy_cycles) + _SPARE_CYCLES
        return failures

    def under(self, condition: Condition, step: Callable[[], None]) -> dict[int, CaseResult]:
        """Hung cases are given up early, unless the first of them turns out to be merely slow."""
        order = sorted(range(len(self._cases)), key=self._busy_cycles.__getitem__)
        failures = self._failures(order, condition, step)
        hung = (
            one for at, one in failures.items() if self._busy_cycles[at] and not one.busy_cycles
        )
        if self._short_wait and (first := next(hung, None)):
            patient = replace(first.stimulus, longest_wait=self._full_wait)
            if not self._simulator.run(patient).hang:
                self._short_wait = None
                return self._failures(order, condition, step)
        return failures

    def by_bus(self, suspects: list[int], buses: list[str]) -> dict[str, dict[int, CaseResult]]:
        """For each bus, how the first of those cases fail if it alone stalls.

        A failure may need a rare pattern of stalls, so they fill a block, whose lanes differ.
        """
        order = list(itertools.islice(itertools.cycle(suspects[:_BLAMED_CASES]), LANES))
        conditions = [Condition(frozenset({bus})) for bus in buses]
        found = map_on_threads(partial(self._failures, order), conditions)
        return dict(zip(buses, found, strict=True))

    def _failures(
        self, order: list[int], condition: Condition, step: Callable[[], None] = lambda: None
    ) -> dict[int, CaseResult]:
        cases, failures = [self._cases[index] for index in order], {}
        results = self._replay(cases, replace(condition, longest_wait=self._short_wait))
        for index, result in zip(order, results, strict=True):
            if not result.passed:
                failures[index] = result
            step()
        return failures
