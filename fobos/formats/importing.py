"""Other tools' traces, and what the user adds, into one run file, whole or not at all."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.errors import InputError
from fobos.formats.checks import complete_channel, find_blockers, fixed_values
from fobos.formats.joining import join, order_blockers
from fobos.formats.per_trace import derive_labels, read_column, split_place
from fobos.formats.readers import open_source
from fobos.formats.record import Exported, is_side_file, lost_record_blocker, reading_record
from fobos.formats.source import Block, RawLayout, Request, Source, batches, spread_of_traces
from fobos.formats.stores import ot_sca
from fobos.store.columns import INPUTS, KEY, Columns
from fobos.store.info import Channel, RunInfo
from fobos.store.writer import creating
from fobos.util.outputs import hidden_beside, refuse_existing, refuse_input, sole_writer
from fobos.util.progress import note, progress

_AN_INPUT = "one of the files to import"


@dataclass(frozen=True)
class Options:
    known: RunInfo
    """What the user knows about the measurement. What is set there overrides the files."""
    places: Mapping[str, str] = field(default_factory=dict)
    """For a column, the file that has it."""
    fixed: str | None = None
    classes: Sequence[int] = ()
    """The label of each source, if every one holds a single class."""
    raw: RawLayout | None = None
    dataset: str | None = None
    channel: str | None = None
    transpose: bool = False
    unsigned: bool = False
    min_samples: int = 1


@dataclass(frozen=True)
class Content:
    info: RunInfo
    blocks: list[Block]
    samples: int
    columns: Mapping[str, Any]
    control: Mapping[str, Any] = field(default_factory=dict)


def foreign_content(
    source: Source, added: Columns, options: Options, paths: Sequence[Path]
) -> Content:
    columns, notes, lengths = source.columns | added, source.notes, source.lengths
    if options.fixed:
        columns["labels"], rule = derive_labels(options.fixed, columns)
        notes.append(rule)
    fewest = max(options.min_samples, 1)
    if not (kept := lengths >= fewest).any():
        raise InputError(f"no trace has {fewest:,} samples or more")
    if not kept.all():
        notes.append(f"Left out {(~kept).sum():,} traces of under {fewest:,} samples.")
    samples, longest = int(lengths[kept].min()), int(lengths.max())
    if samples < longest:
        notes.append(
            f"Traces of {samples:,} to {longest:,} samples were cropped to the first {samples:,}."
        )
    if samples < longest or not kept.all():
        columns["lengths"] = lengths
    blockers = source.blockers + find_blockers(columns, kept)
    columns = {name: column[kept] for name, column in columns.items()}
    blocks = [block for block in source.blocks if block.samples >= samples]

    channel = complete_channel(
        source, options.known.channel or Channel(), spread_of_traces(blocks, samples)
    )
    details = {
        "channel": channel,
        "sample_rate_hz": options.known.sample_rate_hz or source.sample_rate_hz,
        "clock_hz": options.known.clock_hz or source.clock_hz,
        "fixed_input": _fixed_input(columns),
        "sources": _storable(map(str, paths)),
        "notes": _storable(notes),
        "doubts": _storable(dict.fromkeys(blockers)),
    }
    return Content(options.known.model_copy(update=details), blocks, samples, columns)


def _storable(texts: Iterable[str]) -> list[str]:
    """A file's name can have bytes that are not UTF-8, as from an old Windows share."""
    return [text.encode(errors="backslashreplace").decode() for text in texts]


def restored_content(
    source: Source, exported: Exported, added: Columns, options: Options
) -> Content:
    """The run as it was before its export, but for what the user gives now."""
    info, known, samples = exported.info, options.known, source.blocks[0].samples
    if samples < options.min_samples:
        raise InputError(f"no trace has {options.min_samples:,} samples or more")
    columns: dict[str, Any] = {**exported.columns, **added}
    changes = known.model_dump(include={"sample_rate_hz", "clock_hz"}, exclude_none=True)
    if known.channel and (given := known.channel.model_dump(exclude_unset=True)):
        changes["channel"] = (info.channel or Channel()).model_copy(update=given)
    if options.fixed:
        columns["labels"], rule = derive_labels(options.fixed, columns)
        changes["notes"] = [*info.notes, rule]
    if added or options.fixed:
        checked = (*INPUTS, KEY, "labels")
        small = {name: columns[name][:] for name in checked if name in columns}
        blockers = info.doubts + find_blockers(small, np.ones(source.count, bool))
        if not info.campaign:
            changes["fixed_input"] = _fixed_input(small)
        if not np.array_equal(small.get("labels", []), exported.columns.get("labels", [])):
            blockers += _relabelling_blockers(info)
        changes["doubts"] = list(dict.fromkeys(blockers))

    blocks = [replace(block, dtype=exported.sample_type) for block in source.blocks]
    if exact := columns.pop("traces", None):
        blocks = [Block(source.name, len(exact), samples, exact.dtype, exact.__getitem__)]
    return Content(info.model_copy(update=changes), blocks, samples, columns, exported.control)


def _relabelling_blockers(info: RunInfo) -> list[str]:
    if info.campaign:
        return ["The labels are not those of the capture. Import again without them."]
    return [
        f"The {step.name} step came before these labels, so nothing shows that it treated the "
        "classes alike. Import the first traces with the labels, and preprocess then."
        for step in info.steps
        if step.name in ("align", "outliers")
    ]


def _fixed_input(columns: Mapping[str, NDArray[Any]]) -> str | None:
    """Known only if the fixed class has one key or input, or for masked inputs, one output."""
    constant = fixed_values(columns)
    value = next((constant[name] for name in INPUTS if name in constant), b"")
    key = b"" if "inputs/din" in constant else constant.get(KEY, b"")  # a vector has its key
    return hashlib.sha256(value + key).hexdigest() if constant else None


def import_run(paths: Sequence[Path], output: Path, options: Options, force: bool) -> None:
    _refuse_conflicts(paths, options)
    added_files = [split_place(place)[0] for place in options.places.values()]
    refuse_input(output, [*paths, *added_files], _AN_INPUT)
    with sole_writer(output), _scratch_folder(output) as scratch:
        refuse_existing(output, force)
        request = Request(
            scratch,
            dataset=options.dataset,
            channel=options.channel,
            transpose=options.transpose,
            raw=options.raw,
            rate_is_given=options.known.sample_rate_hz is not None,
            given=frozenset([*options.places, *(["labels"] if options.fixed else [])]),
            not_traces=frozenset(path.resolve() for path in (output, *added_files)),
        )
        sources = _open_all(paths, request)
        for source, label in zip(sources, options.classes, strict=False):
            if (source.columns.get("labels", np.array(label)) != label).any():
                raise InputError(
                    f"{source.name} has labels of its own, which do not all say "
                    f"{('fixed', 'random')[label]}; import it as a plain source"
                )
            source.columns["labels"] = np.full(source.count, label, np.uint8)
        source = join("the sources", sources)
        if options.classes:
            fixed = (
                str(path) for path, label in zip(paths, options.classes, strict=True) if not label
            )
            source.notes.append(f"The fixed class is the traces of {', '.join(fixed)}.")
        if options.unsigned:
            source.blocks = [_unsigned(block) for block in source.blocks]
            source.channel = source.channel.model_copy(update={"limits": None})
        added = {
            name: read_column(name, place, source, request)
            for name, place in options.places.items()
        }
        if any((rows != rows[0]).any() for rows in added.values()):  # one key fits any order
            source.blockers += order_blockers(paths)
        side_file = next(filter(is_side_file, added_files), None)
        if side_file and not (source.record or source.blockers):  # the traces were moved or renamed
            source.blockers.append(lost_record_blocker(source.files[0], side_file))
        with reading_record(source) as exported:
            refuse_input(output, source.files, _AN_INPUT)
            if exported:
                content = restored_content(source, exported, added, options)
            else:
                content = foreign_content(source, added, options, paths)
            _write(output, content)
    for blocker in content.info.doubts:
        note(f"This run cannot pass. {blocker}")


def _refuse_conflicts(paths: Sequence[Path], options: Options) -> None:
    if options.fixed and "labels" in options.places:
        raise InputError("give --labels or --fixed, not both")
    if options.classes and (options.fixed or "labels" in options.places):
        raise InputError(
            "--fixed-traces and --random-traces give the labels; leave out --labels and --fixed"
        )
    in_traces = all(path.is_dir() or ot_sca.is_library(path) for path in paths)
    if options.raw and not options.raw.samples and not in_traces:
        raise InputError("give --samples-per-trace, or a folder that has a file for each trace")


@contextmanager
def _scratch_folder(output: Path) -> Iterator[Path]:
    """Beside the output, since the system's temporary folder may lie in memory."""
    folder = hidden_beside(output, "scratch")
    shutil.rmtree(folder, ignore_errors=True)  # that of a killed import
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _open_all(paths: Sequence[Path], request: Request) -> list[Source]:
    if len(paths) == 1:  # a folder shows its own progress
        return [open_source(paths[0], request)]
    sources = []
    with progress("Reading", len(paths)) as reached:
        for path in paths:
            sources.append(open_source(path, request))
            reached(len(sources))
    return sources


def _unsigned(block: Block) -> Block:
    if block.dtype.kind == "f":
        raise InputError(f"{block.origin} holds floats, to which --unsigned does not apply")
    kind = np.dtype(block.dtype.str.replace("i", "u"))
    return replace(block, dtype=kind, read=lambda rows: block.read(rows).view(kind))


def _write(output: Path, content: Content) -> None:
    columns, total = content.columns, sum(block.count for block in content.blocks)
    kind = content.blocks[0].dtype.newbyteorder("=")
    like = {**columns, "traces": np.empty((0, content.samples), kind)}
    with (
        creating(output, content.info, total, like, content.control) as writer,
        progress("Importing", total) as reached,
    ):
        for traces in batches(content.blocks, content.samples):
            rows = slice(writer.written, writer.written + len(traces))
            writer.commit(
                {name: column[rows] for name, column in columns.items()} | {"traces": traces}
            )
            reached(rows.stop)
