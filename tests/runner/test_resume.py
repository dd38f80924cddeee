"""A run that is stopped, killed, damaged or extended ends as an unbroken one does."""

import errno
import json
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DEMO, heights_model

import hyla
from conformance.faults import kinds
from hyla.cli.commands import hyla as command
from hyla.methods import resources
from hyla.posterior.storage import manifest, stored
from hyla.posterior.storage.folder import RunFolder
from hyla.runner import job, workers

ROOT = Path(__file__).resolve().parents[2]
HYLA = [sys.executable, "-c", "from hyla.cli import main; main()"]
HEIGHTS = ["stan", str(DEMO / "heights.stan"), "--data", str(DEMO / "heights.json")]
posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs fork or signals")


def draws_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("draws/*")}


def results(fit):
    return {name: value for name, value in fit.to_json().items() if name not in ("seconds", "earlier")}


def normal(x):
    return -x * x / 2


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return kinds(tmp_path_factory.mktemp("models"))


@pytest.fixture
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr(job, "_MOST_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(workers, "SEGMENT_SECONDS", 0.005)


@pytest.mark.parametrize(
    "kind",
    [
        "Stan",
        "several peaks",
        "formula",
        "across species",
        "extending itself",
        "coupled chains",
        "trees",
        "stepping stones",
        "two analyses",
    ],
)
def test_a_run_that_is_stopped_and_moved_ends_as_an_unbroken_one(models, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "SEGMENT_SECONDS", 0.01)
    model, options = models[kind]
    whole = hyla.sample(model, seed=2, out=tmp_path / "whole", **options)
    fit, stops = hyla.sample(model, seed=2, out=tmp_path / "0", max_time=1e-3, **options), 0
    while not fit.finished:
        (tmp_path / str(stops)).rename(tmp_path / str(stops + 1))
        stops += 1
        fit = hyla.resume(tmp_path / str(stops), max_time=0.01 * 3**stops, threads=stops)
    assert stops
    assert draws_of(tmp_path / str(stops)) == draws_of(tmp_path / "whole")
    assert results(fit) == results(whole)


def test_a_run_that_fills_its_storage_starts_again_with_thinning(tmp_path, monkeypatch):
    monkeypatch.setattr("hyla.methods.chains._MOST_NUMBERS", 4 * 3 * 1000)
    model, options = heights_model(), {"seed": 1, "max_treedepth": 1, "adapt_delta": 0.99}
    whole = hyla.sample(model, out=tmp_path / "whole", **options)
    [thin] = re.findall(r"started again and kept one step in (\d+)", str(whole.verdict))
    assert whole.verdict.converged
    by_hand = hyla.sample(model, thin=int(thin), draws=whole["mu"].shape[1], **options)
    assert np.array_equal(hyla.load(tmp_path / "whole")["mu"], by_hand["mu"])

    # This one is stopped just after it has dropped its first draws.
    discard = RunFolder.discard

    def interrupted(*arguments):
        discard(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunFolder, "discard", interrupted)
        hyla.sample(model, out=tmp_path / "stopped", **options)
    assert results(hyla.resume(tmp_path / "stopped")) == results(whole)


@posix_only
def test_runs_survive_sigkill():
    arguments = ["-m", "conformance", "faults", "--kills", "4", "--model", "Stan", "--model", "trees"]
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("after 4 kills")) == (0, 2), done.stdout + done.stderr


@posix_only
def test_sigterm_stops_a_run_that_others_may_read_but_not_write(tmp_path):
    arguments = [*HEIGHTS, "--draws", "10000000", "--thin", "50", "--chains", "1", "--out", tmp_path]
    with subprocess.Popen(
        [*HYLA, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as writer:
        try:
            while not (tmp_path / "checkpoint.npz").exists():
                assert writer.poll() is None
                time.sleep(0.02)
            with pytest.raises(hyla.InputError, match="Another process is writing"):
                hyla.resume(tmp_path)
            hyla.load(tmp_path).report(tmp_path / "so-far.html")
            assert not hyla.load(tmp_path).finished
            writer.send_signal(signal.SIGTERM)
            assert f"hyla resume {tmp_path}" in writer.communicate()[1]
        finally:
            writer.kill()
    assert writer.returncode == 3
    assert not hyla.resume(tmp_path, max_time=0.01).finished


def test_extending_keeps_the_draws_and_the_tuning(tmp_path):
    model = heights_model()
    hyla.sample(model, draws=50, thin=2, seed=1).save(tmp_path)
    assert results(hyla.resume(tmp_path, draws=120)) == results(hyla.sample(model, draws=120, thin=2, seed=1))
    before = draws_of(tmp_path)
    assert hyla.resume(tmp_path)["mu"].shape == hyla.resume(tmp_path, draws=120)["mu"].shape == (4, 120)
    for options, cause in (
        ({"draws": 60}, "already has 120 draws"),
        ({"generations": 9}, "not counted in"),
        ({"seed": 1}, "does not apply"),
    ):
        with pytest.raises(hyla.InputError, match=cause):
            hyla.resume(tmp_path, **options)
    assert draws_of(tmp_path) == before


def test_what_cannot_go_on_says_why(tmp_path, models):
    hyla.grid(heights_model(), points=20, out=tmp_path / "grid")
    hyla.sample(models["trees"][0], stones=2, generations=300, out=tmp_path / "stones")
    hyla.sample(normal, draws=10, seed=1, out=tmp_path / "function")
    hyla.sample(heights_model(), draws=10, out=tmp_path / "edited")
    hyla.load(tmp_path / "edited").save(tmp_path / "copy")
    data = tmp_path / "edited/model/data.json"
    data.write_text(data.read_text().replace("15", "16"))
    causes = {
        "grid": "no chains",
        "stones": "cannot be extended",
        "function": "Python function",
        "edited": "have changed",
        "copy": "no checkpoint",
        "absent": "no such folder",
    }
    for name, cause in causes.items():
        with pytest.raises(hyla.InputError, match=cause):
            hyla.resume(tmp_path / name, **{"generations": 900} if name == "stones" else {"draws": 20})
    assert np.array_equal(
        hyla.resume(tmp_path / "function", function=normal, draws=20)["x"],
        hyla.sample(normal, draws=20, seed=1)["x"],
    )


@pytest.mark.parametrize("damage", ["cut", "emptied", "flipped", "lost"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, frequent_checkpoints, damage, caplog):
    whole = hyla.sample(heights_model(), draws=3000, seed=1, out=tmp_path / "whole")
    hyla.sample(heights_model(), draws=2000, seed=1, out=tmp_path / "run")
    latest = tmp_path / "run/checkpoint.npz"
    content = latest.read_bytes()
    with np.load(latest) as state:
        place = content.index(state["run1/chain0/position"].tobytes())
    latest.write_bytes(
        {
            "cut": content[:-200],
            "flipped": content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :],
        }.get(damage, b"")
    )
    if damage == "lost":
        latest.unlink()
    assert results(hyla.resume(tmp_path / "run", draws=3000)) == results(whole)
    assert ("checkpoint.npz is damaged" in caplog.text) == (damage != "lost")
    assert draws_of(tmp_path / "run") == draws_of(tmp_path / "whole")


def test_with_no_whole_checkpoint_the_draws_are_left_alone(tmp_path, frequent_checkpoints):
    fit = hyla.sample(heights_model(), draws=200, seed=1, out=tmp_path)
    for path in tmp_path.glob("checkpoint*"):
        path.write_bytes(path.read_bytes()[:300])
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(hyla.InputError, match=r"checkpoint\.npz: The checkpoint is damaged"):
        hyla.resume(tmp_path, draws=300)
    assert all(path.read_bytes() == content for path, content in before.items() if path.suffix != ".lock")
    assert results(hyla.load(tmp_path)) == results(fit)


@pytest.mark.parametrize("failing_call", range(1, 40, 5))
def test_a_full_disk_loses_only_the_last_interval(tmp_path, monkeypatch, frequent_checkpoints, failing_call):
    """From some write on, each stores half of its bytes and fails."""
    monkeypatch.setattr(
        workers, "SEGMENT_SECONDS", 0.0005
    )  # so that even a fast run reaches the failing call
    options, calls, real_open = (
        {"draws": 20_000, "chains": 2, "seed": 1, "method": "metropolis"},
        [],
        Path.open,
    )

    def filling(path, mode="r", **more):
        file = real_open(path, mode, **more)
        if mode in ("ab", "wb") and (tmp_path / "run/run.json").exists():
            calls.append(path)
            if len(calls) >= failing_call:
                with file:
                    file.write(b"torn")
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return file

    with monkeypatch.context() as patch, pytest.raises(hyla.RunStopped, match=r"(?s)No space.*hyla resume"):
        patch.setattr(Path, "open", filling)
        hyla.sample(heights_model(), out=tmp_path / "run", **options)
    assert not hyla.load(tmp_path / "run").finished
    assert np.array_equal(hyla.resume(tmp_path / "run")["mu"], hyla.sample(heights_model(), **options)["mu"])


@posix_only
def test_a_real_limit_on_the_size_of_files_ends_with_status_three(tmp_path):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    whole = hyla.sample(heights_model(), draws=8000, seed=1)  # which also fills the cache of kernels
    arguments = [*HEIGHTS, "--draws", "8000", "--seed", "1", "--out", tmp_path]
    done = subprocess.run([*HYLA, *arguments], preexec_fn=limit, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr, "hyla resume" in done.stderr) == (3, False, True)
    assert results(hyla.resume(tmp_path)) == results(whole)


def test_append_goes_on_with_the_run_of_the_same_model(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    frogs = (DEMO / "frogs.nex").read_text(encoding="utf-8")

    def phylo(block, *more):
        Path("a.nex").write_text(
            f"{frogs[: frogs.lower().index('end;') + 4]} begin mrbayes; mcmcp samplefreq=20; {block} end;",
            encoding="utf-8",
        )
        return CliRunner().invoke(command, ["phylo", "a.nex", "--json", *more], catch_exceptions=False)

    phylo("mcmc ngen=1000 append=yes;")
    assert "starts afresh" in caplog.text
    first = Path("a-1/a.run1.p").read_text()
    phylo("lset nst=2; mcmc ngen=1000; mcmc ngen=1400 append=yes;")
    phylo("mcmc ngen=3000 append=yes;")
    assert Path("a-1/a.run1.p").read_text().startswith(first)
    assert [hyla.load(path)._run.steps[-1] for path in sorted(Path().glob("a-*"))] == [3000, 1400]
    assert "another model" in phylo("mcmc ngen=4000 append=yes;", "--out", "a-2").stderr


def test_a_run_that_cannot_fit_is_refused_with_the_figure(models, monkeypatch, tmp_path):
    monkeypatch.setattr(resources, "physical_memory", lambda: 8e9)
    with pytest.raises(
        hyla.InputError, match=r"(?s)about [\d.,]+ GB of memory, but this computer has 8.0 GB.*--chains"
    ):
        hyla.sample(models["trees"][0], runs=10, chains=10_000, generations=1000)
    with pytest.raises(hyla.InputError, match=r"but the disk has"):
        hyla.sample(heights_model(), draws=10**14, out=tmp_path)


@pytest.mark.parametrize("kind", ["Stan", "formula", "across species", "trees", "stepping stones"])
def test_draws_that_stay_on_the_disk_give_the_same_results(models, kind, tmp_path, monkeypatch):
    model, options = models[kind]
    options = options | ({} if hasattr(model, "taxa") else {"warmup": 200, "draws": 200})

    def everything(folder):
        fit = hyla.sample(model, seed=1, out=folder / "run", **options)
        fit.report(folder / "report.html")
        fit.save(folder / "copy")
        if kind != "stepping stones":
            fit.export(folder / "export")
            fit.to_arviz()
        found = [
            results(pickle.loads(pickle.dumps(fit))),
            fit.to_pandas().to_numpy().tobytes(),
            fit[fit.keys()[1]].tobytes(),
        ]
        found += [fit.generate("real y = x;", seed=1)["y"].tobytes()] if kind == "Stan" else []
        files = (path for path in sorted(folder.rglob("*.*")) if path.suffix not in (".json", ".csv", ".npz"))
        return fit, [*found, *(path.read_bytes() for path in files)]

    _, held = everything(tmp_path / "x")
    shutil.rmtree(tmp_path / "x")
    monkeypatch.setattr(manifest, "_MOST_BYTES_HELD", 0)
    monkeypatch.setattr(stored, "_BYTES_IN_A_PIECE", 20_000)
    if kind in ("formula", "trees"):
        monkeypatch.setattr(stored, "_BYTES_IN_A_LONG_ROW", 0)
    fit, found = everything(tmp_path / "x")
    assert isinstance(fit._run.draws["values"], stored.StoredArray)
    assert found == held


@pytest.mark.parametrize(
    "folder",
    sorted((ROOT / "tests/runner/formats").glob("*/*/")),
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_a_stored_run_of_every_format_opens_whole(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "run")
    fit, expected = hyla.load(copy), json.loads(folder.with_suffix(".json").read_text())
    assert {name: each["mean"] for name, each in fit.to_json()["parameters"].items()} == pytest.approx(
        expected
    )
    fit.report(tmp_path / "report.html")
    kinds = {"dated": "trees", "trees": "trees", "formula": "formula", "species": "formula", "jags": "jags"}
    assert fit.model.kind == kinds.get(folder.name, "stan")
    assert fit.model.description.action in fit.methods()
    if folder.name != "grid":
        longer = hyla.resume(copy, **{"generations": 400} if fit._run.taxa else {"draws": 30})
        assert longer._run.length > fit._run.length
        assert np.array_equal(
            longer._run.draws["values"][:, : fit._run.length], fit._run.draws["values"], equal_nan=True
        )


def test_a_python_functions_run_of_the_first_format_resumes(tmp_path):
    hyla.sample(normal, draws=10, seed=1, out=tmp_path)
    described = json.loads((tmp_path / "run.json").read_text()) | {"format": 1}
    del described["origin"]["model"]
    described["origin"]["settings"]["is_function"] = True
    (tmp_path / "run.json").write_text(json.dumps(described))
    assert "the Python function normal" in hyla.resume(tmp_path, function=normal, draws=20).methods()


def test_an_editors_backup_does_not_count_as_the_model(tmp_path):
    hyla.sample(heights_model(), draws=50, seed=1, out=tmp_path)
    program = tmp_path / "model/model.stan"
    shutil.copy(program, tmp_path / "model/model.stan~")
    (tmp_path / "model/Thumbs.db").write_bytes(b"\xd0\xcf\x00")
    assert hyla.resume(tmp_path, draws=60)["mu"].shape == (4, 60)
    program.write_text(program.read_text().replace("160", "150"))
    with pytest.raises(hyla.InputError, match="have changed"):
        hyla.resume(tmp_path, draws=70)


def test_the_models_of_a_list_share_their_time_and_are_checked_first(tmp_path):
    first, second = hyla.sample([heights_model()] * 2, draws=10**6, thin=10, max_time=0.3, seed=1)
    assert not first.finished
    assert second._run.length == 0
    bad = hyla.StanModel(code="parameters { real mu; } model { mu ~ uniform(100, 101); }")
    with pytest.raises(hyla.InputError, match="In model 2"):
        hyla.sample([heights_model(), bad], out=tmp_path, seed=1)
    assert not list(tmp_path.iterdir())
