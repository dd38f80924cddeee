"""Set up `.venv` beside this file, then run a task in it. Needs only Python.

python run.py demo        both lectures, with a report
python run.py test        the test suite; further arguments go to pytest
python run.py lint        ruff, mypy and import-linter
python run.py docs        the manual, in site/index.html
python run.py benchmark   Hyla beside stanli, Bambi and MrBayes
python run.py conformance long checks: beside Stan, brms or MrBayes, and on other platforms
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

# Task: (the extras it needs, its commands).
TASKS = {
    "demo": ("", [["hyla", "demo"]]),
    "test": ("[test]", [["pytest", "--numprocesses=2", "--dist=loadfile"]]),
    "lint": ("[lint]", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
    "docs": ("[docs]", [["sphinx-build", "--fail-on-warning", "--fresh-env", "--quiet", "docs", "site"]]),
    "benchmark": ("[test]", [["python", "-m", "benchmarks"]]),
    "conformance": ("[test]", [["python", "-m", "conformance"]]),
}


def call(program: str, *arguments: str) -> None:
    status = subprocess.call([str(PROGRAMS / program), *arguments], cwd=ROOT)
    if status:
        sys.exit(status)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    extras, commands = TASKS[sys.argv[1]]
    print(f"Installing Hyla and what it needs in {ENVIRONMENT}", file=sys.stderr, flush=True)
    if not PROGRAMS.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    call("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", f".{extras}")
    for command in commands:
        call(*command, *sys.argv[2:])


if __name__ == "__main__":
    main()
