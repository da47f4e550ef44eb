"""NumPy's archive of named arrays."""

import zipfile
from pathlib import Path

from fobos.store.archives import members, unpack
from fobos.store.formats import datasets
from fobos.store.npy import NotNumbers, list_arrays
from fobos.store.source import Request, Source


def read(path: Path, request: Request) -> Source:
    return datasets.read(path, list_archive(path, request), request)


def list_archive(path: Path, request: Request) -> datasets.Catalog:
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
