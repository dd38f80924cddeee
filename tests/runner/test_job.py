import json
import signal
import threading

import numpy as np
import pytest
from helpers import heights_model

import hyla

ENDLESS = "parameters { real x; } model { real z = x; while (z < 1e300) z = sin(z); target += z; }"


@pytest.fixture(scope="module")
def model():
    return heights_model()


@pytest.fixture
def ctrl_c():
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    yield timer.start
    timer.cancel()


@pytest.mark.parametrize("method", ["nuts", "mc3"])
def test_a_seed_gives_the_same_draws_on_any_number_of_threads(model, method):
    one, three, other = (
        hyla.sample(model, method=method, seed=seed, threads=threads, draws=300).to_pandas()
        for seed, threads in ((1, 1), (1, 3), (2, 1))
    )
    assert one.equals(three)
    assert not np.isin(one["mu"], other["mu"]).any()
    assert not np.isin(one.loc[1, "mu"], one.loc[2, "mu"]).any()


def test_a_run_is_extended_by_halves_until_it_converges(model):
    options = {"method": "metropolis", "window": 0.7, "init": {"mu": 153}, "seed": 1}
    fit = hyla.sample(model, **options)
    draws = fit["mu"].shape[1]
    assert fit.verdict.converged
    assert draws in [np.ceil(4000 * 1.5**times) for times in range(1, 6)] + [45563, 68345]
    assert np.array_equal(hyla.sample(model, draws=draws, **options)["mu"], fit["mu"])


def test_a_given_length_is_kept_and_judged(model):
    fit = hyla.sample(model, iter=60, seed=1)
    assert fit["mu"].shape == (4, 30)
    assert "too few effective draws" in str(fit.verdict)


def test_max_time_keeps_what_there_is(model, tmp_path):
    fit = hyla.sample(model, draws=10**6, thin=100, max_time=0.3, seed=1, out=tmp_path / "run")
    assert not fit.finished
    assert 0 < fit["mu"].shape[1] < 10**6
    assert np.array_equal(hyla.load(tmp_path / "run")["mu"], fit["mu"])


def test_ctrl_c_during_tuning_gives_no_estimates_and_says_so(model, ctrl_c):
    ctrl_c()
    fit = hyla.sample(model, warmup=10**8, thin=1000, method="metropolis", window=1)
    assert not fit.finished
    assert "no estimates" in str(fit)
    assert fit.to_json()["parameters"]["mu"]["mean"] is None
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_ends_an_endless_loop(ctrl_c):
    model = hyla.StanModel(code=ENDLESS)
    ctrl_c()
    assert not hyla.sample(model).finished


def test_ctrl_c_ends_endless_transformed_data(ctrl_c):
    ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        hyla.StanModel(code="transformed data { real z = 1; while (z < 2) z = sin(z); }")


@pytest.mark.parametrize("method", ["nuts", "mc3", "grid", "optimize"])
def test_a_folder_holds_the_whole_result(model, tmp_path, method):
    fit = hyla.sample(model, method=method, seed=1, out=tmp_path / "run")
    loaded = hyla.load(tmp_path / "run")
    loaded.save(tmp_path / "copy")
    for other in (loaded, hyla.load(tmp_path / "copy")):
        assert other.to_json() == fit.to_json()
        assert other.to_pandas().equals(fit.to_pandas())
    again = hyla.StanModel(tmp_path / "copy/model/model.stan", tmp_path / "copy/model/data.json")
    assert again.log_density_gradient([150, 2])[0] == model.log_density_gradient([150, 2])[0]


def test_nothing_is_written_without_out_and_nothing_is_overwritten(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = hyla.sample(model, draws=20)
    assert not list(tmp_path.iterdir())
    fit.save("run")
    for write in (lambda: fit.save("run"), lambda: hyla.sample(model, out="run")):
        with pytest.raises(hyla.InputError, match="never overwrites"):
            write()


def test_a_damaged_or_newer_folder_is_refused_by_name(model, tmp_path):
    hyla.sample(model, draws=20, out=tmp_path)
    manifest, draws = tmp_path / "run.json", tmp_path / "draws/run2.values.bin"
    draws.write_bytes(draws.read_bytes() + b"uncommitted")
    assert hyla.load(tmp_path)["mu"].shape == (4, 20)
    draws.write_bytes(draws.read_bytes()[:100])
    with pytest.raises(hyla.InputError, match=r"run2\.values\.bin: The file is missing or cut short"):
        hyla.load(tmp_path)
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(hyla.InputError, match="format 99"):
        hyla.load(tmp_path)
    manifest.write_text("{")
    with pytest.raises(hyla.InputError, match="damaged"):
        hyla.load(tmp_path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"chains": 0}, "out of range"),
        ({"draws": 1.5}, "whole number"),
        ({"drows": 10}, "Did you mean 'draws'"),
        ({"window": 1}, "does not apply to nuts"),
        ({"method": "hmc"}, "no method"),
        ({"iter": 100, "warmup": 100}, "leaves no draw"),
        ({"init": {"sigma": -1}}, "sigma is -1"),
        ({"init": {"sigmaa": 1}}, "Did you mean 'sigma'"),
        ({"draws": 10**12}, "GB"),
    ],
)
def test_bad_options_are_refused(model, options, cause):
    with pytest.raises(hyla.InputError, match=cause):
        hyla.sample(model, **options)
