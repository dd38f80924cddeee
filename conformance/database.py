"""Reading a checkout of stan-dev/posteriordb."""

import json
from pathlib import Path
from zipfile import ZipFile


def root_of(path: Path) -> Path:
    return path / "posterior_database" if (path / "posterior_database").is_dir() else path


def unzipped(path: Path):
    with ZipFile(path) as archive:
        return json.loads(archive.read(archive.namelist()[0]))


def data_named(path: Path, name: str) -> dict:
    return unzipped(root_of(path) / "data" / "data" / f"{name}.json.zip")
