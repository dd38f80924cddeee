"""A run whose checkpoint is of another release's sampler goes on from its last draws."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import DEMO, assert_within_error, heights_model

import hyla
from conformance.faults import kinds
from hyla.core.chain import Rung
from hyla.core.seeding import new_stream
from hyla.core.target import StoredDraw
from hyla.posterior.storage import checkpoints
from hyla.posterior.storage.manifest import analyses_in, read_run
from hyla.runner import workers


def give_another_layout(folder):
    """Nothing of the samplers' own arrays is left, as if they had all changed."""
    for own in analyses_in(folder) or [folder]:
        (own / checkpoints.PREVIOUS).unlink(missing_ok=True)
        if (path := own / checkpoints.LATEST).exists():
            with np.load(path) as stored:
                model = stored["model"]
            np.savez(path, names=["layout", "model"], layout=checkpoints.LAYOUT + 1, model=model)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return kinds(tmp_path_factory.mktemp("models"))


@pytest.mark.parametrize(
    "kind", ["Stan", "formula", "across species", "coupled chains", "trees", "dated trees", "stepping stones"]
)
def test_a_stopped_run_keeps_its_draws_and_finishes(models, kind, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(workers, "SEGMENT_SECONDS", 0.002)
    model, options = models[kind]
    fit, stops = hyla.sample(model, seed=2, out=tmp_path, max_time=1e-3, **options), 0
    while not fit.finished:
        give_another_layout(tmp_path)
        before = {path: path.read_bytes() for path in tmp_path.glob("draws/*")}
        stops += 1
        fit = hyla.resume(tmp_path, max_time=0.004 * 4**stops)
        assert all(path.read_bytes().startswith(content) for path, content in before.items())
    assert "tuned again" in caplog.text
    assert any("tuned again" in note for note in hyla.load(tmp_path).verdict.notes)
    run = read_run(tmp_path)[0]
    assert run.length * run.thin >= run.origin.settings["plan"]["steps"] - run.thin
    assert np.isfinite(run.kept()[..., 0]).all()


def test_the_later_draws_are_of_the_posterior(tmp_path):
    exact = hyla.grid(heights_model()).summary().loc["sigma"]
    hyla.sample(heights_model(), draws=10, seed=1, out=tmp_path)
    give_another_layout(tmp_path)
    fit = hyla.resume(tmp_path, draws=2000)
    assert fit.verdict.converged
    assert_within_error(fit["sigma"][:, 10:], exact)


def test_each_chain_starts_at_its_own_last_draw(tmp_path):
    def two_peaks(x):
        return -((abs(x) - 100) ** 2) / 2

    starts = [{"x": 100}, {"x": -100}]
    hyla.sample(two_peaks, init=starts, chains=2, draws=10, window=1, seed=1, out=tmp_path)
    manifest = tmp_path / "run.json"
    manifest.write_text(manifest.read_text().replace('"x": -100', '"x": 100'))
    give_another_layout(tmp_path)
    assert hyla.resume(tmp_path, function=two_peaks, draws=50)["x"][:, -1] == pytest.approx(
        [100, -100], abs=6
    )


@pytest.mark.parametrize(
    ("declarations", "name", "start"),
    [
        ("real x; unit_vector[2] u; simplex[3] s; cholesky_factor_corr[3] L;", "x", {"x": 100}),
        ("tuple(real, real<lower=0, upper=1>) t;", "t.1", {"t": {"1": 100, "2": 0.5}}),
        ("real<lower=0, upper=1> a; real<lower=-200 * a - 9> x;", "x", {"a": 0.5, "x": 100}),
    ],
)
def test_every_kind_of_stan_parameter_starts_at_its_draw(declarations, name, start, tmp_path):
    density = f"log_sum_exp(normal_lpdf({name} | 100, 1), normal_lpdf({name} | -5, 1))"
    model = hyla.StanModel(code=f"parameters {{ {declarations} }} model {{ target += {density}; }}")
    options = {"method": "metropolis", "window": 0.5, "warmup": 0, "chains": 2, "seed": 1}
    hyla.sample(model, init=start, draws=20, out=tmp_path, **options)
    give_another_layout(tmp_path)
    assert hyla.resume(tmp_path, draws=21)[name][:, -1] == pytest.approx([100, 100], abs=6)


def test_a_formula_starts_at_its_stored_parameters():
    table = {"g": np.arange(40) % 4, "x": np.arange(40.0), "y": np.sin(np.arange(40))}
    model = hyla.FormulaModel("y ~ x + (1 | g)", table)
    run, target = hyla.sample(model, draws=5, chains=1, seed=1)._run, model.target_for(False, False)
    row = run.kept()[0, -1]
    again = target.draws(target.position_of(StoredDraw(row), target.start_region[0])[None], None)[0]
    columns = [run.columns[name] for name in ("b_Intercept", "b_x", "sd_g__Intercept", "sigma")]
    assert again[columns] == pytest.approx(row[columns])


@pytest.mark.parametrize(
    "dating",
    [
        None,
        *({"clock": each} for each in ("strict", "igr", "tk02")),
        {"clock": "iln", "tree_prior": "fossilization"},
    ],
    ids=str,
)
def test_a_tree_chain_starts_at_the_very_draw(dating):
    dates = {"dates": DEMO / "outbreak_dates.csv", **dating} if dating else {}
    model = hyla.PhyloModel(DEMO / "outbreak.fasta", "GTR+I+G", **dates)
    run = hyla.sample(model, generations=2000, chains=1, runs=1, seed=1)._run
    draw = {name: array[0, -1] for name, array in run.draws.items()}
    sampler = model.sampler(generations=1000, samplefreq=1).starting_at(draw)
    chain = sampler.new_chain(new_stream(1))
    assert chain.tempered == pytest.approx(draw["values"][0], abs=0.01)
    rung = Rung(1.0, sampler.new_tuning(), *np.zeros((2, len(sampler.moves))))
    assert chain.advance(1, rung, True)["values"][0, 1] == pytest.approx(draw["values"][1], abs=10)


def test_a_changed_model_is_still_refused(tmp_path):
    hyla.sample(heights_model(), draws=10, out=tmp_path)
    give_another_layout(tmp_path)
    program = tmp_path / "model/model.stan"
    program.write_text(program.read_text().replace("160", "150"))
    with pytest.raises(hyla.InputError, match="have changed"):
        hyla.resume(tmp_path, draws=20)


@pytest.mark.parametrize("name", ["stan", "formula", "species", "trees", "dated"])
def test_a_released_run_goes_on_without_its_checkpoint(name, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "formats/1" / name, tmp_path / "run")
    before = hyla.load(folder)._run
    give_another_layout(folder)
    after = hyla.resume(folder, **{"generations": 400} if before.taxa else {"draws": 30})._run
    assert after.length > before.length
    np.testing.assert_array_equal(after.draws["values"][:, : before.length], before.draws["values"])
