"""Zip archives, and among them NumPy's .npz."""

import shutil
import zipfile
from pathlib import Path

from fobos.errors import InputError
from fobos.store.formats import datasets
from fobos.store.npy import NotNumbers, list_arrays
from fobos.store.source import Request, Source

_ENTRY = b"PK\1\2"


def read_npz(path: Path, request: Request) -> Source:
    return datasets.read(path, list_npz(path, request), request)


def list_npz(path: Path, request: Request) -> datasets.Catalog:
    catalog = {}
    with zipfile.ZipFile(path) as archive:
        for member in members(archive):
            if (name := member.filename.removesuffix(".npy")) == member.filename:
                continue
            unpack(archive, member, file := request.scratch_file())
            try:
                array = list_arrays(file, f"{path}:{name}")[0]
                catalog[name] = datasets.Dataset(array.shape, array.dtype, array.values)
            except NotNumbers:
                catalog |= datasets.not_numbers(name)
    return catalog


def members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Without the copies that macOS adds."""
    for member in archive.infolist():
        archive.open(member).close()  # compares the name's two copies
        # A damaged length takes the entries that follow for a comment, and zipfile loses them.
        if _ENTRY in member.comment + member.extra:
            raise zipfile.BadZipFile("its list of members is damaged")
    return [member for member in archive.infolist() if Path(member.filename).name[:2] != "._"]


def unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    """The caller chooses the target, so the member's name decides nothing."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if member.file_size > shutil.disk_usage(target.parent).free:
        raise InputError(
            f"{archive.filename}: {member.filename} unpacks to {member.file_size / 1e9:,.1f} GB, "
            "which is more than the disk has free"
        )
    with archive.open(member) as packed, target.open("wb") as file:
        shutil.copyfileobj(packed, file)
