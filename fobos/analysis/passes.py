"""A statistic that would outgrow memory reads the run several times, for a part of it each."""

from fobos.errors import InputError

PASS_BYTES = 500_000_000  # of sums; a batch, the results and the libraries bring it to under 1 GB
RESULT_VALUES = 4_000_000  # words x samples


def passes(count: int, bytes_each: int) -> list[slice]:
    """That many samples or words, in as few parts as fit."""
    return even_parts(count, max(1, PASS_BYTES // bytes_each))


def even_parts(count: int, longest: int) -> list[slice]:
    """As few as can be, and of about one size."""
    needed = -(-count // longest)
    return [slice(count * part // needed, count * (part + 1) // needed) for part in range(needed)]


def check_samples(samples: int, most: int, what: str) -> None:
    if samples > most:
        raise InputError(
            f"{what} takes at most {most:,} samples, to stay within 1 GB of memory, but the traces "
            f"have {samples:,}; choose fewer with --samples, or use --per-cycle"
        )
