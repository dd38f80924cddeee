"""The files that a user means by a folder, a stem, a pattern or a list of names."""

import glob
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hyla.core.errors import InputError
from hyla.formats.logs.kinds import Kind, kind_of
from hyla.formats.logs.log import listed

_TREE_LOGS = {".t", ".trees", ".treelist"}
_SINGLE_TREES = {".tre", ".tree", ".nwk", ".newick"}  # These hold a summary as often as a sample.
# Only files with these endings are looked into, unless they are named.
_ENDINGS = {".p", ".log", ".csv", ".tsv", ".txt", ".ind", ".out", ".nc", ".json"} | _TREE_LOGS | _SINGLE_TREES
_INPUTS = {".nex", ".nexus", ".nxs", ".xml", ".stan"}
_SUMMARY = re.compile(
    r"(\.([plmtv]stat|parts|trprobs|mcmc|ckp~?|ss|ops|state|(con|mcc|map)\.tree?)|^consensus\.nwk)$"
)
_RUN_MARK = re.compile(r"(\.tree\d+)?[._-]?((run|chain)?[._-]?\d+|index)?$", re.IGNORECASE)
_TREE_SET = re.compile(r"\.tree(\d+)(\.run\d+)?\.t$")


def analysis_of(path: Path) -> str:
    """The name that the runs of an analysis share: primates.nex for primates.nex.run2.t."""
    if path.suffix in (".p", ".t"):
        return re.sub(r"(\.tree\d+)?(\.run\d+)?$", "", path.stem, count=1)
    return _RUN_MARK.sub("", path.stem, count=1)


def name_of(files: Sequence[Path]) -> str:
    """What to call a run: its files' stem or, where that says nothing, their folder."""
    is_single = len({path.stem for path in files}) == 1 and files[0].suffix not in (".p", ".t")
    name = files[0].stem if is_single else analysis_of(files[0])
    if name in ("", "CODA"):
        return files[0].resolve().parent.name
    return Path(name).stem if Path(name).suffix in _INPUTS else name


def natural_order(path: Path) -> list[str]:
    """Run 10 comes after run 9."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def _logs_among(paths: Iterable[Path]) -> dict[Path, Kind]:
    paths = [path for path in paths if not (_SUMMARY.search(path.name) or path.name.startswith("."))]
    endings = _ENDINGS - _SINGLE_TREES if any(path.suffix in _TREE_LOGS for path in paths) else _ENDINGS
    logs = {}
    for path in sorted(paths, key=natural_order):
        if path.suffix.lower() in endings and path.is_file():
            if isinstance(kind := kind_of(path), Kind):
                logs[path] = kind
            elif path.suffix in (".p", ".t", ".trees"):
                raise kind
    return logs


def _files_in(folder: Path) -> list[Path]:
    return list(folder.iterdir()) if folder.is_dir() else []


def _in_folder(folder: Path) -> dict[Path, Kind]:
    logs = _logs_among(_files_in(folder))
    if not logs:
        remedy = "Name the folder that a run wrote, which holds run.json, or another program's output files."
        raise InputError("This is not a Hyla run folder, and holds no other program's draws.", remedy, folder)
    # Tree logs are often named after the tree, so they tell analyses apart only where there is nothing else.
    traces = [path for path in logs if path.suffix not in _TREE_LOGS | _SINGLE_TREES]
    analyses = sorted({analysis_of(path) for path in traces or logs})
    if len(analyses) > 1:
        cause = f"The folder holds several analyses: {listed(analyses, 8)}."
        raise InputError(cause, f"Name one, as in {folder / analyses[-1]}, or name its files.", folder)
    return logs


def _with_stem(stem: Path) -> dict[Path, Kind]:
    siblings = _files_in(stem.parent)
    own = [path for path in siblings if path.stem == stem.name]
    runs = [path for path in siblings if analysis_of(path) == stem.name]
    # MrBayes keeps the ending of the alignment in the stem.
    inputs = [path for path in siblings if analysis_of(path) in (stem.name + ending for ending in _INPUTS)]
    logs = _logs_among({*own, *runs}) or _logs_among(inputs)
    if logs and not any(path.suffix in _TREE_LOGS for path in logs):
        # BEAST 2 adds the tree's name.
        named = (path for path in siblings if path.name.startswith((f"{stem.name}-", f"{stem.name}.")))
        logs |= _logs_among(path for path in named if path.suffix == ".trees")
    return logs


def _meant_by(path: Path) -> dict[Path, Kind]:
    if path.is_dir():
        return _in_folder(path)
    is_input = path.suffix.lower() in _INPUTS
    if (is_input or not path.exists()) and (logs := _with_stem(path)):
        return logs
    if not path.exists():
        remedy = "Check the name, and the folder that you are in."
        raise InputError("There is no such folder or file.", remedy, path)
    if not path.is_file():
        raise InputError("This is not a file that can be read twice.", "Save the draws in a file.", path)
    kind = kind_of(path)
    if is_input and kind is not Kind.NEWICK and (logs := _with_stem(path.with_suffix(""))):
        return logs
    if isinstance(kind, InputError):
        raise kind
    return {path: kind}


def expanded(path: Path) -> list[Path]:
    """A pattern's matches, since Windows's shells leave that to the program; or else the path itself."""
    is_pattern = re.search(r"[*?\[]", str(path)) and not path.exists()
    matches = map(Path, glob.glob(str(path)) if is_pattern else ())  # noqa: PTH207
    return sorted(matches, key=natural_order) or [path]


def _with_coda_partners(logs: dict[Path, Kind]) -> dict[Path, Kind]:
    """An index finds its chains, and chains their index."""
    coda = {Kind.CODA_INDEX, Kind.CODA_CHAIN}
    missing = coda - set(logs.values())
    for path in [path for path, kind in logs.items() if kind in coda and missing][:1]:
        stem = analysis_of(path)
        siblings = _logs_among(each for each in _files_in(path.parent) if analysis_of(each) == stem)
        logs |= {each: kind for each, kind in siblings.items() if kind in missing}
    return logs


def find_logs(paths: Sequence[Path]) -> tuple[dict[Path, Kind], list[str]]:
    """Each file once, with its kind, and notes on those passed over."""
    logs: dict[Path, Kind] = {}
    notes = []
    # A pattern such as primates.* takes in the summaries too.
    wanted = [path for path in paths if not _SUMMARY.search(path.name)] or list(paths)
    if passed := [path.name for path in paths if path not in wanted]:
        notes.append(f"Files that hold no draws were passed over: {listed(passed)}.")
    for path in wanted:
        known = {each.resolve() for each in logs}
        logs |= {each: kind for each, kind in _meant_by(path).items() if each.resolve() not in known}

    sets = {path: int(found[1]) for path in logs if (found := _TREE_SET.search(path.name))}
    if others := [path for path in sets if sets[path] > min(sets.values())]:
        notes.append(
            f"The partitions have unlinked trees, and only tree{min(sets.values())} is summarised; "
            f"for another, name its files ({listed([path.name for path in others])})."
        )
    return _with_coda_partners({path: kind for path, kind in logs.items() if path not in others}), notes
