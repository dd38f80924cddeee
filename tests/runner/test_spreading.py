"""Where the chains ran never changes the draws."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from helpers import heights_model

import hyla
from conformance.faults import kinds
from hyla.core.seeding import new_stream
from hyla.formats.newick import write_newick
from hyla.phylo.likelihood import shards
from hyla.runner import executors, job, ladder

ROOT = Path(__file__).resolve().parents[2]
KINDS = ["Stan", "across species", "coupled chains", "trees", "stepping stones"]
ALL_KINDS = f"""
import sys, pathlib, tempfile, hyla
from conformance.faults import kinds
from hyla.runner.mpi import join
join()
models = kinds(pathlib.Path(tempfile.mkdtemp()))
for kind in {KINDS}:
    model, options = models[kind]
    folder = pathlib.Path(sys.argv[1], kind)
    hyla.sample(model, seed=2, out=folder, mpi=True, max_time=0.05, **options)
    hyla.resume(folder, mpi=True)
"""


def results(fit):
    return fit.to_json() | {
        "seconds": 0,
        "draws": {name: np.asarray(array).tobytes() for name, array in fit._run.draws.items()},
    }


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return kinds(tmp_path_factory.mktemp("models"))


def sampled(models, kind, **more):
    model, options = models[kind]
    return results(hyla.sample(model, seed=2, **options, **more))


@pytest.fixture(scope="module")
def on_one_thread(models):
    return {kind: sampled(models, kind, threads=1) for kind in KINDS}


@pytest.fixture
def mpirun():
    if not shutil.which("mpirun"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("mpirun is not on the PATH")
    # Open MPI's names for: allow root, allow more ranks than cores, and talk through shared memory alone.
    settings = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_mpi_yield_when_idle": "1",
    }

    def mpirun(ranks, program, *arguments):
        command = ["mpirun", "-n", str(ranks), sys.executable, "-c", program, *arguments]
        return subprocess.run(
            command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True, timeout=300
        )

    return mpirun


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("threads", [2, 5])
def test_threads_over_runs_and_chains(models, on_one_thread, kind, threads, monkeypatch):
    monkeypatch.setattr(ladder, "_SECONDS_WORTH_A_THREAD", 0)
    assert sampled(models, kind, threads=threads) == on_one_thread[kind]


def test_threads_within_one_likelihood(tmp_path, monkeypatch):
    """Over the shards of a long subset and over short ones, with a stop in the middle."""
    random = np.random.default_rng(1)
    states = (random.random((9, 9000)) < 0.4).cumsum(axis=0) % 4 ^ random.integers(4, size=(9, 9000)) * (
        random.random((9, 9000)) < 0.3
    )
    rows = "\n".join(
        f"t{number} {''.join('ACGT'[state] for state in row)}" for number, row in enumerate(states)
    )
    (tmp_path / "long.nex").write_text(f"""#NEXUS
        begin data; dimensions ntax=9 nchar=9000; format datatype=dna; matrix\n{rows}\n; end;
        begin mrbayes; partition p = 3: 1-8000, 8001-8700, 8701-.; set partition=p; lset nst=2 rates=gamma;
        unlink shape=(all); prset applyto=(all) ratepr=variable; mcmc ngen=600 nruns=1 nchains=1; end;""")
    model = hyla.PhyloModel(tmp_path / "long.nex")
    assert len(shards.shards_of(model.target.divisions)) > 3
    assert len(model.sampler().sharing(3).new_chain(new_stream(1))._states) == 3
    alone = hyla.sample(model, seed=1, threads=1)
    hyla.sample(model, seed=1, threads=2, out=tmp_path / "run", max_time=0.02)
    assert results(hyla.resume(tmp_path / "run", threads=3)) == results(alone)
    last = alone.to_pandas().iloc[-1].to_dict()
    assert model.log_likelihood(write_newick(alone.trees[-1]), last) == pytest.approx(last["LnL"], abs=0.05)


@pytest.mark.parametrize("ranks", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_mpi(mpirun, on_one_thread, ranks, tmp_path):
    done = mpirun(ranks, ALL_KINDS, tmp_path)
    assert done.returncode == 0, done.stderr
    assert {kind: results(hyla.load(tmp_path / kind)) for kind in KINDS} == on_one_thread


def test_under_mpi_bad_input_gets_one_message(mpirun, tmp_path):
    (tmp_path / "bad.stan").write_text('parameters { real x; } model { fatal_error("mine"); }')
    done = mpirun(
        2,
        "from hyla.cli import main; main()",
        "stan",
        tmp_path / "bad.stan",
        "--mpi",
        "--out",
        tmp_path / "run",
    )
    assert (done.returncode, done.stderr.count("Error:"), "Traceback" in done.stderr) == (2, 1, False)
    assert not (tmp_path / "run").exists()


def dying(x):
    """In a worker, once its run has a checkpoint."""
    watched = os.environ.get("DIE_AFTER")
    if watched and int(os.environ.get("OMPI_COMM_WORLD_RANK", 1)) and Path(watched).exists():
        os._exit(1)
    return -x * x / 2


def assert_resumes(folder):
    assert not hyla.load(folder).finished
    stopped = hyla.resume(folder, function=dying, max_time=0.3)
    length = stopped._run.length
    whole = hyla.sample(dying, seed=1, chains=2, warmup=0, draws=length, window=3)
    assert length > 1
    assert np.array_equal(stopped["x"], whole["x"])


def test_a_rank_that_dies_ends_the_job(mpirun, tmp_path, monkeypatch):
    program = "import sys, hyla; sys.path[:0] = ['tests', 'tests/runner']; from test_spreading import dying; hyla.sample(dying, seed=1, chains=2, warmup=0, draws=10**7, window=3, mpi=True, out=sys.argv[1])"
    with monkeypatch.context() as patch:
        patch.setenv("DIE_AFTER", str(tmp_path / "checkpoint.npz"))
        done = mpirun(2, program, tmp_path)
    assert done.returncode
    assert "mpirun" in done.stderr
    assert_resumes(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="the workers inherit this module by fork")
def test_a_worker_that_dies_ends_the_job(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "_TASK_SECONDS", 0.05)
    with monkeypatch.context() as patch, ProcessPoolExecutor(2, get_context("fork")) as pool:
        patch.setenv("DIE_AFTER", str(tmp_path / "checkpoint.npz"))
        with pytest.raises(hyla.RunStopped, match=r"(?s)A worker failed.*hyla resume"):
            hyla.sample(dying, seed=1, chains=2, warmup=0, draws=10**7, window=3, executor=pool, out=tmp_path)
    assert_resumes(tmp_path)


def test_workers_that_fall_silent_are_given_up(tmp_path, monkeypatch):
    class Silent(ThreadPoolExecutor):
        def submit(self, *task):
            return job.Future() if (tmp_path / "checkpoint.npz").exists() else super().submit(*task)

    monkeypatch.setattr(job, "POLL_SECONDS", 0.001)
    monkeypatch.setattr(job, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(executors, "_TASK_SECONDS", 0.01)
    with Silent(2) as pool, pytest.raises(hyla.RunStopped, match="No worker has answered"):
        hyla.sample(dying, seed=1, chains=2, warmup=0, draws=10**7, window=3, executor=pool, out=tmp_path)
    assert_resumes(tmp_path)


def test_a_dask_cluster_takes_runs_and_batches(models, on_one_thread, tmp_path):
    from dask.distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        for kind in KINDS:
            assert sampled(models, kind, executor=client.get_executor()) == on_one_thread[kind]
        batch = [heights_model(), models["formula"][0], lambda x: -x * x / 2]
        fits = hyla.sample(batch, seed=1, draws=100, executor=client, out=tmp_path)
        with pytest.raises(hyla.InputError, match="mine"):
            hyla.sample(
                hyla.StanModel(code='parameters { real x; } model { fatal_error("mine"); }'), executor=client
            )
    assert list(map(results, fits)) == list(map(results, hyla.sample(batch, seed=1, draws=100)))
    assert results(hyla.load(tmp_path / "model2")) == results(fits[1])
