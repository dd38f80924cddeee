"""The rule that keeps a run, which may be someone else's, from reaching outside its folder."""

import os
from pathlib import Path

from hyla.core.errors import InputError


def inside(folder: Path, *names: str) -> Path:
    """The path of a file or subfolder, which need not exist. No link may lie on the way from the folder.

    The folder itself may be a link, since the user named it. Whatever opens a path in a run folder gets it
    from here, or else writes a new file with `drafted`, which replaces a link and does not follow it.
    """
    path, real = folder, Path(os.path.realpath(folder))
    for name in names:
        path, parent, real = path / name, real, real / name
        # Windows's junctions are not links to `islink`, and a link to itself is its own real path.
        if real.parent != parent or os.path.islink(path) or Path(os.path.realpath(path)) != real:  # noqa: PTH114
            cause = "This is a link, or leads out of the run folder. Hyla follows no link in a run folder."
            raise InputError(cause, "Remove it or, if you trust it, put a copy of its target there.", path)
    if os.path.exists(path) and not (path.is_file() or path.is_dir()):  # noqa: PTH110
        raise InputError("This is a device or a pipe, and not a file of the run.", "Remove it.", path)
    return path
