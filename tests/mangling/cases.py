"""Cases, each tried in a child process under caps, so that a crash or a hang is one more named failure.

A case is named `kind-seed-number`. The first numbers are the kind's samples as they are, which must succeed.
To see one again, in an empty folder: `python -m mangling.cases . stan-1-17`, with `tests` on the path.
"""

import contextlib
import faulthandler
import io
import logging
import os
import shutil
import signal
import subprocess
import sys
import time
import traceback
import zipfile
from pathlib import Path
from random import Random

import hyla
from mangling.edits import mangled, with_mangled_bytes
from mangling.samples import SAMPLES

try:
    import resource
except ImportError:  # Windows
    resource = None

CPU_SECONDS, BYTES = 30, 4 * 2**30
# For a case that waits without computing, and for systems that cannot cap the CPU time.
_WALL_SECONDS = 600
_NEXT, _DONE = "Next case: ", "done"


def zipped(parts):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        for name, content in parts.items():
            book.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _whole(content):
    return content.encode() if isinstance(content, str) else zipped(content)


def _damaged(content, random):
    if isinstance(content, str):
        return mangled(content, random)
    if random.random() < 0.2:
        return with_mangled_bytes(zipped(content), random)
    [part] = random.choices(list(content), [len(text) for text in content.values()])
    return zipped({**content, part: mangled(content[part], random)})


def _laid_out(name, folder):
    """The case's sample, and whether its files are intact."""
    kind, _, number = name.split("-")
    samples, random = SAMPLES[kind], Random(name)
    sample, is_intact = samples[int(number) % len(samples)], int(number) < len(samples)
    files = {file: _whole(content) for file, content in {**sample.files, **sample.beside}.items()}
    if not is_intact:
        [file] = random.choices(list(sample.files), [len(files[file]) for file in sample.files])
        files[file] = _damaged(sample.files[file], random)
    folder.mkdir()
    for file, data in files.items():
        (folder / file).write_bytes(data)
    return sample, is_intact


def _cap(limit, value):
    # macOS may refuse a cap on memory, and a lower one may be in force already.
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(limit, (value, resource.getrlimit(limit)[1]))


def _try(name, folder):
    sample, is_intact = _laid_out(name, folder)
    faulthandler.dump_traceback_later(_WALL_SECONDS, exit=True)
    if resource:
        _cap(resource.RLIMIT_CPU, int(time.process_time()) + 1 + CPU_SECONDS)
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        try:
            sample.use()
        except hyla.InputError as error:
            if is_intact or not (error.cause and error.remedy):
                raise
    shutil.rmtree(folder)


def _serve(root, names):
    """Standard error gets each name before its case starts, and then whatever went wrong with it."""
    logging.disable()
    faulthandler.enable()
    if resource:
        _cap(resource.RLIMIT_AS, BYTES)
        _cap(resource.RLIMIT_CORE, 0)
        faulthandler.register(signal.SIGXCPU, chain=True)
    for name in names:
        print(f"{_NEXT}{name}", file=sys.stderr, flush=True)
        try:
            _try(name, root / name)
        except Exception:
            traceback.print_exc(-8)
    print(f"{_NEXT}{_DONE}", file=sys.stderr, flush=True)


def failures(names, root):
    """What went wrong, by the folder in which the case's files are left."""
    found, pending = {}, list(names)
    # Each thread of a pool would reserve memory under the cap.
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    while pending:
        command = [sys.executable, "-m", "mangling.cases", root]
        child = subprocess.run(command, input=" ".join(pending).encode(), capture_output=True, env=env)
        start, *reports = child.stderr.decode(errors="replace").split(_NEXT)
        assert reports, start
        said = {report.split()[0]: report.partition("\n")[2] for report in reports}
        if _DONE not in said:
            said[list(said)[-1]] += f"The process ended with status {child.returncode}."
        found |= {root / name: text for name, text in said.items() if (root / name).exists()}
        pending = [name for name in pending if name not in said]
    return found


if __name__ == "__main__":
    _serve(Path(sys.argv[1]).resolve(), sys.argv[2:] or sys.stdin.read().split())
