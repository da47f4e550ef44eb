"""Checking a lab, and serving an emulated one."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fobos.api.arguments import checked
from fobos.capture.benches import BENCHES, for_bench, load_bench
from fobos.capture.lab.checks import Checks
from fobos.capture.lab.rig import Rig
from fobos.capture.lab.wrappers import wrapper_of
from fobos.dut.campaign import Campaign
from fobos.dut.description import load_core
from fobos.dut.randomness import new_seed
from fobos.dut.recipe import load_recipe
from fobos.emulator.boards import Boards, peak_volts
from fobos.emulator.lab import FAULTS, EmulatedLab, Target, bench_file, is_untouched, serve_lab
from fobos.errors import CoreError, InputError, LabError
from fobos.fpga.gateware import RdiSource
from fobos.lab.din_file import vectors_of
from fobos.util.outputs import refuse_existing, write_files
from fobos.util.progress import note

_GAUGING_TRACES = 2


@dataclass(frozen=True)
class Finding:
    """The outcome of one check of a lab."""

    name: str
    """The name of the check, such as `"link"` or `"trigger"`."""
    ok: bool
    """Whether the check passed."""
    text: str
    """What the check found or, if it failed, what to fix."""


@dataclass(frozen=True)
class Diagnosis:
    """The result of `fobos.doctor`."""

    findings: list[Finding]
    """The checks in their order.

    They end at the first failure, since each builds on those before.
    """
    proposal: dict[str, float]
    """Values for the bench file's `[scope]` that would fit the signal, if the checks got that far.
    """

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return self.findings[-1].ok


@checked
def doctor(
    bench: str | Path, core: str | Path | None = None, recipe: str | Path = "default"
) -> Diagnosis:
    """Checks a lab from the serial link to the probe, and says what to fix.

    It makes the checks that a capture makes, and stops at the first that fails. A failed check
    raises no error, but is the last of the result's findings.

    Args:
        bench: The bench file of the lab.
        core: The core that is on the DUT, as a built-in name or a path. The default is the one that
            the bench file names. Without any, the DUT counts as not checked.
        recipe: The name or the file of the recipe that you will capture with.

    Returns:
        Whether the lab is `ok`, and the `findings` of each check.

    Raises:
        InputError: An argument or a file is faulty, or the bench is not a lab.

    Examples:
        >>> import fobos
        >>> files = fobos.copy_example("verilog", "gadget")
        >>> new = fobos.init_core("gadget", top="dom_and")  # a masked AND gate with two shares
        >>> with fobos.emulate("gadget", "lab.toml"):
        ...     diagnosis = fobos.doctor("lab.toml")
        >>> diagnosis.ok, diagnosis.findings[-1].name
        (True, 'masks-off control')
    """
    loaded = load_bench(bench)
    if not (instruments := BENCHES[loaded.kind].instruments):
        raise InputError(f"{bench} is a {loaded.kind} bench, which has nothing to check")
    settings = instruments(loaded)
    core = core or settings.dut.core
    campaign = Campaign(load_core(core), load_recipe(recipe), new_seed(), True) if core else None
    findings = []
    with closing(Rig(settings)) as rig:
        checks = Checks(rig, campaign and for_bench(campaign, loaded, None))
        for name, check in checks:
            note(f"Checking {name}")
            try:
                findings.append(Finding(name, True, check()))
            except (LabError, CoreError) as error:
                findings.append(Finding(name, False, str(error)))
                break
        else:
            if campaign is None:
                remedy = "name its core in the command, or as `core` in the bench file's [dut]"
                findings.append(Finding("DUT", False, f"not checked; {remedy}"))
    return Diagnosis(findings, checks.proposal)


@contextmanager
@checked
def emulate(
    core: str | Path,
    bench_out: str | Path,
    *,
    scope: str = "keysight",
    target: Target = "serial",
    rdi: RdiSource = "prng",
    faults: Sequence[str] = (),
    force: bool = False,
) -> Iterator[EmulatedLab]:
    """Serves an emulated lab on this computer, for the duration of a `with` block.

    The lab has a controller, a DUT with the core, and an oscilloscope. It listens on the loopback
    address only. Give its bench file to `fobos.doctor` or `fobos.acquire` to try them without
    hardware.

    Args:
        core: The name of a built-in core, or the path of a `core.toml` or of its folder.
        bench_out: The bench file to write, once the lab is listening. It is removed at the end,
            unless you have edited it.
        scope: The family of the oscilloscope: `"keysight"`, `"tektronix"`, `"rigol"`, `"lecroy"`,
            `"picoscope"`, `"husky"` or `"cwlite"`. A capture from the last three needs the maker's
            library.
        target: Whether the controller is on a serial port (`"serial"`) or behind the USB of a CW305
            (`"cw305"`).
        rdi: Where the core gets its fresh randomness: from a generator in the DUT's wrapper
            (`"prng"`), or from words that are sent with each vector (`"fifo"`).
        faults: The names of faults to inject, such as `"no-probe"` or `"clipping"`. The error for
            an unknown name lists all faults.
        force: Whether to replace `bench_out`, if it exists.

    Yields:
        The running lab. Its `faults` are a set of names that you can change at any time.

    Raises:
        InputError: An argument or a file is faulty, or a fault does not apply to that scope.
        CoreError: The core cannot be synthesized, or gives a wrong output.

    Examples:
        >>> import fobos
        >>> files = fobos.copy_example("verilog", "gadget")
        >>> new = fobos.init_core("gadget", top="dom_and")  # a masked AND gate with two shares
        >>> with fobos.emulate("gadget", "lab.toml") as lab:
        ...     lab.faults.add("wrong-output")
        ...     fobos.doctor("lab.toml").ok
        False
    """
    description, path = load_core(core), Path(bench_out)
    if unknown := set(faults) - set(FAULTS):
        raise InputError(f"{min(unknown)!r} is not a fault; there are {', '.join(FAULTS)}")
    _remove_if_untouched(path)  # so that nobody takes an old one for a sign that we are listening
    refuse_existing(path, force)
    campaign = Campaign(description, load_recipe("default"), 0, True)
    trial, wrapper = campaign.trial, wrapper_of(description, rdi)
    boards = Boards(wrapper.hdl)
    vectors = vectors_of(wrapper.batch(campaign, campaign.batch(range(_GAUGING_TRACES))))
    seen = max(boards.most_toggles(vector, trial.cycles) for vector in vectors)
    wrapper_nets = boards.net_count - trial.netlist.net_count
    # A toggle for each of the wrapper's nets is ample, but would drown a gadget in the noise.
    toggles = int(trial.response.toggles.max()) + min(wrapper_nets, seen)
    peak = peak_volts(toggles, boards.flip_flops)
    with serve_lab(boards, scope, peak, target) as lab:
        if foreign := set(faults) - set(lab.fault_names):
            raise InputError(
                f"{min(foreign)!r} cannot strike a {scope}; there are {', '.join(lab.fault_names)}"
            )
        lab.faults.update(faults)
        name = str(Path(core).resolve()) if Path(core).exists() else str(core)
        write_files({path: bench_file(lab, {"core": name, "rdi": rdi}, peak)})
        try:
            yield lab
        finally:
            _remove_if_untouched(path)


def _remove_if_untouched(path: Path) -> None:
    if is_untouched(path):
        path.unlink()
