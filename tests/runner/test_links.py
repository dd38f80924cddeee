"""A run folder may be someone else's. Nothing in it makes Hyla read or write outside it."""

import json
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import hyla
from hyla.cli.commands import hyla as command
from hyla.posterior.storage.manifest import TYPES
from hyla.posterior.storage.paths import inside

STORED = Path(__file__).parent / "formats" / "1"
SECRET = "private_words"
SEQUENCES = "a ACGTACGTAA\nb ACGTACGTAC\nc ACGAACTTAC\nd TCGAACTTAC\n"
NEXUS = f"#NEXUS\nbegin data; dimensions ntax=4 nchar=10; format datatype=dna; matrix\n{SEQUENCES};\nend;\n"
needs_links = pytest.mark.skipif(os.name == "nt", reason="Windows lets only some users make links")

_watchers = []


def _note_path(event, arguments):
    if _watchers and event in ("open", "os.truncate", "os.scandir", "os.listdir", "os.mkdir"):
        if isinstance(arguments[0], str | os.PathLike):
            _watchers[-1].append((Path(arguments[0]), Path(os.path.realpath(arguments[0]))))
    elif _watchers and event == "os.rename":
        _watchers[-1].extend((Path(each), Path(each).parent.resolve()) for each in arguments[:2])


sys.addaudithook(_note_path)


@contextmanager
def watching():
    """Each path that is opened, cut, listed, made or renamed: as it was named, and where it led."""
    _watchers.append([])
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def invoke_within(outside, *arguments):
    """Runs a command, and checks that it touched nothing in `outside`."""
    before = contents(outside)
    with watching() as paths:
        result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert [named for named, real in paths if real.is_relative_to(outside)] == []
    assert contents(outside) == before
    assert SECRET not in result.output
    return result


@pytest.fixture
def outside(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    (folder := tmp_path.resolve() / "outside").mkdir()
    (folder / "secret").write_text(SECRET)
    return folder


def stored_run(kind, folder):
    if (STORED / kind).is_dir():
        return shutil.copytree(STORED / kind, folder)
    block = {"stones": "ss ngen=300 nsteps=2 samplefreq=10;", "analyses": "mcmc ngen=100; mcmc ngen=100;"}[
        kind
    ]
    (source := folder.with_suffix(".nex")).write_text(f"{NEXUS}begin mrbayes; {block} end;")
    hyla.sample(hyla.PhyloModel(source), seed=1, out=folder)
    return folder


def edit(path, change):
    stored = json.loads(path.read_text(encoding="utf-8"))
    change(stored)
    path.write_text(json.dumps(stored), encoding="utf-8")


READING = ["summary", "report", "export"]
COMMANDS = {
    "stan": [*READING, "resume --draws 30"],
    "trees": ["summary", "export", "resume --generations 400"],
    "formula": ["predict"],
    "grid": ["summary"],
    "stones": ["resume"],
}
SLOW_COMMANDS = {
    "trees": ["report"],
    "formula": [*READING, "resume --draws 30"],
    "grid": ["report", "export"],
    "dated": [*READING, "resume --generations 400"],
    "species": [*READING, "predict", "resume --draws 30"],
    "analyses": ["resume"],
}


@needs_links
@pytest.mark.parametrize(
    ("kind", "line"),
    [
        pytest.param(kind, line, marks=marks)
        for table, marks in ((COMMANDS, ()), (SLOW_COMMANDS, pytest.mark.slow))
        for kind, lines in table.items()
        for line in lines
    ],
)
def test_no_link_is_followed(kind, line, tmp_path, outside):
    """A first pass finds the command's paths. Each gets a link, which stays until it is refused by name."""
    (name, *options), original = line.split(), stored_run(kind, tmp_path / "original")
    run = shutil.copytree(original, tmp_path / "run")
    with watching() as touched:
        assert CliRunner().invoke(command, [name, str(run), *options]).exit_code == 0
    paths = {path.relative_to(run) for path, _ in touched if path.is_relative_to(run)} - {Path()}
    paths |= {path.relative_to(original) for path in original.rglob("*")}
    draws = [path for path in paths if path.name == "draws"]
    paths |= {folder / f"run1.{array}.bin" for folder in draws for array in TYPES}
    folders = {parent for path in paths for parent in path.parents} - {Path()}
    assert len(paths) > 5

    shutil.rmtree(run)
    shutil.copytree(original, outside / "copy")
    run.mkdir()

    def link(path):
        # What the run has is linked to a sound copy, so that following the link would succeed.
        if path in folders:
            (outside / "copy" / path).mkdir(exist_ok=True)
        is_there = (outside / "copy" / path).exists()
        (run / path).symlink_to(
            outside / "copy" / path if is_there or "export" in path.parts else outside / "secret"
        )

    def link_all_in(folder):
        for path in (path for path in paths | folders if path.parent == folder):
            link(path)

    link_all_in(Path())
    refused = []
    while (result := invoke_within(outside, name, run, *options)).exit_code:
        assert result.exit_code == 2, result.output
        path = Path(result.stderr.removeprefix("Error: ").partition(": ")[0]).relative_to(run)
        assert (run / path).is_symlink(), result.output
        refused.append(path.name)
        (run / path).unlink()
        if path in folders:
            (run / path).mkdir()
            link_all_in(path)
        elif (original / path).exists():
            shutil.copy(original / path, run / path)
    assert {"run.json", "draws", "model"} <= set(refused)
    reports = [path for path in run.rglob("*.html") if not path.is_symlink()]
    assert len(reports) == (1 if name in ("report", "resume") else 0)
    assert not any(SECRET in path.read_text(encoding="utf-8") for path in reports)


@needs_links
def test_a_refused_resume_leaves_the_run_as_it_was(tmp_path, outside):
    run = stored_run("stan", tmp_path / "run")
    (run / "draws/run2.ages.bin").symlink_to(run / "draws/run1.values.bin")
    before = contents(run)
    assert "run2.ages.bin: This is a link" in invoke_within(outside, "resume", run, "--draws", 30).stderr
    assert before.items() <= contents(run).items()


@needs_links
def test_the_folder_itself_may_be_a_link(tmp_path):
    (tmp_path / "link").symlink_to(stored_run("stan", tmp_path / "run"))
    assert hyla.resume(tmp_path / "link", draws=30)["mu"].shape[1] == 30


@needs_links
def test_a_new_run_does_not_empty_a_linked_model_folder(tmp_path, outside):
    (run := tmp_path / "run").mkdir()
    (run / "run.lock").touch()
    (run / "model").symlink_to(outside)
    with pytest.raises(hyla.InputError, match="is a link"):
        hyla.load(STORED / "stan").save(run)
    assert (outside / "secret").read_text() == SECRET


@needs_links
def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    run = stored_run("stan", tmp_path / "run")
    os.mkfifo(run / "checkpoint-previous.npz")
    with pytest.raises(hyla.InputError, match="a device or a pipe"):
        hyla.resume(run, draws=30)


def test_a_backup_of_hard_links_keeps_its_draws(tmp_path, outside):
    run = stored_run("stan", tmp_path / "run")
    shutil.copytree(run, outside / "backup", copy_function=os.link)
    for name in ("run.lock", "run.json.new"):
        os.link(outside / "secret", run / name)
    before = contents(outside)
    hyla.resume(run, draws=30)
    assert contents(outside) == before
    assert np.array_equal(hyla.load(outside / "backup")["mu"], hyla.load(STORED / "stan")["mu"])


@pytest.mark.parametrize("name", ["..", "../outside", "draws/../../outside", str(STORED.resolve())])
def test_a_name_cannot_climb_out(tmp_path, name):
    with pytest.raises(hyla.InputError, match="leads out"):
        inside(tmp_path, name)


@pytest.mark.parametrize("line", [*READING, "resume --draws 30"])
def test_a_stored_program_includes_nothing(line, tmp_path, outside):
    (name, *options), run = line.split(), stored_run("stan", tmp_path / "run")
    program = run / "model/model.stan"
    program.write_text(f"// A comment\n#include {outside / 'secret'}\n{program.read_text()}")
    result = invoke_within(outside, name, run, *options)
    assert result.exit_code == 2
    assert "model.stan, line 2: A stored or generated program cannot include" in result.stderr


def test_sources_include_nothing_however_they_are_built(outside):
    sources = {"model.stan": f"#include {outside / 'secret'}", "data.json": "{}"}
    with pytest.raises(hyla.InputError, match="cannot include"):
        hyla.StanModel.from_sources(sources)
    with pytest.raises(hyla.InputError, match="cannot include"):
        hyla.StanModel.extending(sources, "real x = 1;", None, 1)


@pytest.mark.parametrize("is_for_each_chain", [False, True])
def test_stored_starting_values_name_no_file(tmp_path, outside, is_for_each_chain):
    run, file = stored_run("stan", tmp_path / "run"), str(outside / "secret")
    edit(
        run / "run.json",
        lambda stored: stored["origin"]["settings"].update(init=[file] * 2 if is_for_each_chain else file),
    )
    assert "names a file" in invoke_within(outside, "resume", run, "--draws", 30).stderr


@pytest.mark.parametrize("place", ["files", "executed", "execute", "partitions", "dates"])
def test_the_stored_options_name_no_file(tmp_path, outside, place):
    run, file = stored_run("trees", tmp_path / "run"), str(outside / "secret")
    changes = {
        "files": {"files": [file]},
        "executed": {"files": ["alignment.nex", file]},
        "execute": {},
        "partitions": {"partitions": file},
        "dates": {"dating": {"dates": file}},
    }
    edit(run / "model/options.json", lambda stored: stored.update(changes[place]))
    if place.startswith("execute"):
        with (run / "model/alignment.nex").open("a") as alignment:
            alignment.write(f"begin mrbayes; execute '{file}'; end;")
    assert "missing or damaged" in invoke_within(outside, "resume", run, "--generations", 400).stderr


def test_stored_names_place_no_file_outside(tmp_path, outside):
    run, name = stored_run("trees", tmp_path / "run"), str(outside / "made")

    def rename(stored):
        stored["origin"]["name"] = name
        stored["origin"]["settings"].update(stem=name, sump_name=name, sumt_name="../outside/made")

    edit(run / "run.json", rename)
    assert invoke_within(outside, "resume", run).exit_code == 0
    assert {"made.run1.p", "made.pstat", "made.con.tre"} <= {path.name for path in run.iterdir()}
    assert invoke_within(outside, "report", tmp_path / "ru?").stdout == "made-report-1.html\n"
    edit(run / "run.json", lambda stored: stored["widths"].update({"/../../../outside/secret": 1}))
    assert invoke_within(outside, "summary", run).exit_code == 2
