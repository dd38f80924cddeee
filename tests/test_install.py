"""Hyla installs outside the checkout and runs where there is no compiler."""

import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_a_fresh_install(tmp_path, source):
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run(
            [programs / "python", "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True
        )
        [package] = tmp_path.glob("hyla-*.whl")
    subprocess.run([programs / "python", "-m", "pip", "install", "--only-binary=:all:", package], check=True)
    assert not any(shutil.which(compiler, path=programs) for compiler in ("cc", "gcc", "clang", "cl", "ld"))
    environment = os.environ | {"PATH": str(programs), "HYLA_CACHE": str(tmp_path / "cache")}
    result = subprocess.run(
        [programs / "hyla", "demo"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "Compiling" in result.stderr
    assert (tmp_path / "hyla-demo-1/report.html").is_file()
