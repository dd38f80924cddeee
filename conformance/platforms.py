"""Run Hyla as on Windows and on ARM, and on the oldest and the newest Python, all from Linux on x86-64.

On each platform the demo must work, a killed run must resume to the draws of an unbroken one, and two threads
on one tree chain must give the draws of one. The work folder keeps each Python for the next time.
"""

import os
import platform
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

ROOT = Path(__file__).resolve().parents[1]
WORK = platformdirs.user_cache_path("hyla-platforms")
OLDEST_PYTHON, NEWEST_PYTHON, EMULATED_PYTHON = "3.11", "3.15", "3.12"

_ARM_LIBRARIES = Path("/usr/aarch64-linux-gnu")
# Each tool, with the way to get it on Debian or Ubuntu.
_REMEDIES = {
    "micromamba": "see mamba.readthedocs.io",
    "wine": "apt-get install --no-install-recommends wine wine64",
    "qemu-aarch64-static": "apt-get install qemu-user-static",
    str(_ARM_LIBRARIES / "lib/ld-linux-aarch64.so.1"): "apt-get install libc6-arm64-cross",
}
_CHECKS = ["-m", "conformance.platform_checks"]
# The commands of each column of the table.
_COLUMNS = {
    "Demo": [["-m", "hyla", "demo", "--out", "demo"], [*_CHECKS, "demo"]],
    "Kill and resume": [[*_CHECKS, "killed", "stan"], [*_CHECKS, "killed", "trees"], [*_CHECKS, "resume"]],
    "Two threads": [[*_CHECKS, "threads"]],
}


@dataclass
class Platform:
    """A Python from conda-forge with Hyla's dependencies, which runs directly on this computer."""

    folder: Path
    version: str
    resolution: str = "highest"  # uv's name for the versions of the dependencies that it chooses.
    conda_platform: str = "linux-64"
    wheel_platform: str = "x86_64-manylinux_2_28"
    tools: list[str] = field(default_factory=list)

    @property
    def home(self) -> Path:
        return self.folder / f"python{self.version}"

    @property
    def packages(self) -> Path:
        return self.home / "lib" / f"python{self.version}" / "site-packages"

    @property
    def source(self) -> Path:
        return self.folder / "source"

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    def python(self) -> list[str | Path]:
        return [self.home / "bin" / f"python{self.version}"]

    def variables(self) -> dict[str, str]:
        return {
            "PYTHONPATH": f"{self.source}:{self.source / 'src'}",
            "HYLA_CACHE": str(self.folder / "kernels"),
        }

    def call(self, *command: str | Path, check: bool = True) -> None:
        """Run a command in the platform's own folder of runs, with its output in the log."""
        # OpenBLAS's settings for this computer's processor may be wrong for an emulated one.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS")}
        variables = inherited | {"OPENBLAS_NUM_THREADS": "1"} | self.variables()
        with self.log.open("a", encoding="utf-8") as log:
            print("$", *command, file=log, flush=True)
            # Python under wine cannot start if its output is a file, so the output comes through a pipe.
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            with subprocess.Popen(command, cwd=self.folder / "runs", env=variables, **pipes) as process:
                process.stdin.close()
                for line in process.stdout:
                    print(line.decode(errors="replace").rstrip(), file=log, flush=True)
        if check and process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)

    def set_up(self) -> None:
        """Copy the source, so that the checkout may change meanwhile, and install whatever is missing."""
        for name in ("source", "runs"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
            (self.folder / name).mkdir(parents=True)
        self.log.unlink(missing_ok=True)
        for name in ("src", "conformance"):
            shutil.copytree(ROOT / name, self.source / name, ignore=shutil.ignore_patterns("__pycache__"))
        # pip would choose the dependencies for this computer's platform, so uv installs them.
        uv = self.folder / "uv" / "bin" / "uv"
        if not uv.exists():
            self.call(sys.executable, "-m", "pip", "install", "--target", uv.parents[1], "uv>=0.9,<1")
        if not self.python()[-1].exists():
            self.call(
                *("micromamba", "create", "--yes", "--prefix", self.home, "--platform", self.conda_platform),
                *("--override-channels", "--channel", "conda-forge", f"python={self.version}"),
            )
        self.call(
            *(uv, "pip", "install", "--python", sys.executable, "--only-binary", ":all:"),
            *("--python-platform", self.wheel_platform, "--python-version", self.version),
            *("--resolution", self.resolution, "--target", self.packages, "-r", ROOT / "pyproject.toml"),
        )


class Windows(Platform):
    """Windows's own Python, under wine."""

    @property
    def packages(self) -> Path:
        return self.home / "Lib" / "site-packages"

    def python(self) -> list[str | Path]:
        return ["wine", self.home / "python.exe"]

    def variables(self) -> dict[str, str]:
        return {
            "PYTHONPATH": f"Z:{self.source};Z:{self.source / 'src'}",
            "HYLA_CACHE": f"Z:{self.folder / 'kernels'}",
            "WINEPATH": f"Z:{self.home};Z:{self.home / 'Library' / 'bin'}",
            "WINEPREFIX": str(self.folder / "wine"),
            # Wine needs neither .NET nor a browser, and Microsoft's C library goes before its own.
            "WINEDLLOVERRIDES": "mscoree=;mshtml=;ucrtbase=n,b",
            "LANG": "C.UTF-8",
        }

    def set_up(self) -> None:
        super().set_up()
        # Wine 8 crashes on this module, and Python works without it.
        (self.home / "DLLs" / "_wmi.pyd").unlink(missing_ok=True)
        if not (self.folder / "wine").exists():
            self.call("wine", "wineboot", "--init")
            self.call("wine", "winecfg", "-v", "win10")


class Arm(Platform):
    """Linux on an emulated ARM processor, with Numba's code generated for an Apple M1."""

    def python(self) -> list[str | Path]:
        # The features that are turned off are slow to emulate, and Hyla does not use them.
        processor = "max,pauth=off,sve=off,sme=off"
        return ["qemu-aarch64-static", "-cpu", processor, "-L", _ARM_LIBRARIES, *super().python()]

    def variables(self) -> dict[str, str]:
        return super().variables() | {
            "NUMBA_CPU_NAME": "apple-m1",
            "NUMBA_CPU_FEATURES": "",
            "QEMU_SET_ENV": f"LD_LIBRARY_PATH={self.home / 'lib'}",
        }


def platforms(work: Path) -> dict[str, Platform]:
    """The slowest comes last."""
    windows = {"conda_platform": "win-64", "wheel_platform": "x86_64-pc-windows-msvc"}
    arm = {"conda_platform": "linux-aarch64", "wheel_platform": "aarch64-manylinux_2_28"}
    emulator = [tool for tool in _REMEDIES if "aarch64" in tool]
    return {
        "oldest": Platform(work / "oldest", OLDEST_PYTHON, resolution="lowest-direct"),
        "newest": Platform(work / "newest", NEWEST_PYTHON),
        "windows": Windows(work / "windows", EMULATED_PYTHON, tools=["wine"], **windows),
        "arm": Arm(work / "arm", EMULATED_PYTHON, tools=emulator, **arm),
    }


def _passes(each: Platform) -> bool:
    """Print a cell for each column as it ends. The checks use the demo's files, so a failure ends the row."""
    for column in ["Set-up", *_COLUMNS]:
        started = time.monotonic()
        try:
            if column == "Set-up":
                each.set_up()
            for arguments in _COLUMNS.get(column, []):
                each.call(*each.python(), *arguments, check="killed" not in arguments)
        except subprocess.CalledProcessError:
            print(f" FAILED: see {each.log}")
            return False
        print(f" {f'ok, {time.monotonic() - started:.0f} s':15} |", end="", flush=True)
    print()
    return True


def main(work: Path, only: list[str]) -> bool:
    work = work.resolve()
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("The platforms are emulated from Linux on x86-64.")
    if work.is_relative_to(ROOT):
        sys.exit(f"The work folder {work} is inside the checkout. Name one outside it.")
    chosen = {name: each for name, each in platforms(work).items() if name in only or not only}
    tools = ["micromamba", *(tool for each in chosen.values() for tool in each.tools)]
    if missing := [f"{tool} is missing: {_REMEDIES[tool]}" for tool in tools if not shutil.which(tool)]:
        sys.exit("\n".join([*missing, "--only can leave out windows and arm, and so their tools."]))
    print(f"The work folder is {work}.\n")
    print(f"| {'Platform':8} | Python |", *(f"{column:15} |" for column in ["Set-up", *_COLUMNS]))
    passed = True
    for name, each in chosen.items():
        print(f"| {name:8} | {each.version:6} |", end="", flush=True)
        passed &= _passes(each)
    return passed
