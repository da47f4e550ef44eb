"""What can go wrong with a scope, and when it does."""

from collections import Counter

FAULTS = {
    "slow-arm": "the scope sometimes takes 150 ms to get ready",
    "stale-trace": "the scope sometimes sends the capture before once more",
    "lost-trigger": "the scope sometimes misses a trigger",
    "self-trigger": "the scope fires on noise, whatever its sweep mode",
    "extra-trigger": "the scope sometimes records a segment of noise ahead of the real ones",
    "short-block": "a block of samples sometimes ends early",
    "empty-block": "a block of samples is sometimes empty",
    "stale-window": "the scope sometimes sends only its screen, or the start of its record",
    "odd-trailer": "the line feed after a block is sometimes doubled or missing",
    "late-reply": "a block of samples sometimes comes only after the next query",
    "drop-connection": "the connection sometimes ends in the middle of a block",
    "setting-ignored": "the scope ignores its vertical scale without an error",
    "knob-turned": "someone sometimes turns the scope's vertical scale or time base",
    "segment-shift": "the first segment of each batch is a sample late, and nothing says so",
}


class Faults:
    def __init__(self) -> None:
        self.active: set[str] = set()
        self.struck: Counter[str] = Counter()
        self._chances: Counter[str] = Counter()

    def always(self, name: str) -> bool:
        if name not in self.active:
            return False
        self.struck[name] += 1
        return True

    def sometimes(self, name: str, period: int = 4) -> bool:
        """Each call is a chance. It strikes at the first after switching on, then once a period."""
        chance = self._chances[name]
        self._chances[name] = chance + 1 if name in self.active else 0
        return chance % period == 0 and self.always(name)

    def other_way(self, name: str) -> bool:
        """For faults with two forms, which take turns."""
        return self.struck[name] % 2 == 0
