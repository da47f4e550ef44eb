"""One matrix of traces x samples, with labels, plaintexts, ciphertexts and keys beside it."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from fobos.store.exports.job import Job
from fobos.store.record import record_path
from fobos.store.source import CIPHERTEXT, KEY, PLAINTEXT


def _beside(output: Path) -> dict[str, Path]:
    names = ("labels", PLAINTEXT, CIPHERTEXT, KEY)
    return {name: output.with_name(f"{output.stem}.{Path(name).name}.npy") for name in names}


def files(output: Path) -> list[Path]:
    return [output, record_path(output), *_beside(output).values()]


def write_header(file: BinaryIO, shape: tuple[int, ...], kind: np.dtype[Any]) -> None:
    header = {"descr": kind.str, "fortran_order": False, "shape": tuple(map(int, shape))}
    npy_format.write_array_header_1_0(file, header)


def write(job: Job, output: Path) -> None:
    run = job.run
    with job.draft(output).open("wb") as file:
        write_header(file, run.traces.shape, run.traces.dtype)
        for _, traces in job.traces(run.traces.dtype):
            file.write(traces.data)
    for name, path in _beside(output).items():
        if (column := run.columns.get(name)) is not None:
            with job.draft(path).open("wb") as file:
                write_header(file, column.shape, column.dtype)
                for rows in run.batches():
                    file.write(column[rows].tobytes())
    job.record(job.draft(record_path(output)))
