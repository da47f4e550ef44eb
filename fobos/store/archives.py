"""The members of a zip archive, whose names and sizes are only claims."""

import shutil
import zipfile
from pathlib import Path

from fobos.errors import InputError

_ENTRY = b"PK\1\2"


def members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Without the copies that macOS adds."""
    size = Path(str(archive.filename)).stat().st_size
    for member in archive.infolist():
        if member.compress_size > size:
            raise zipfile.BadZipFile(f"{member.filename} claims {member.compress_size:,} bytes")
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
