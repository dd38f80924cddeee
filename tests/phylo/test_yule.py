"""The Yule prior, against a direct simulation and against the birth-death prior with no extinction."""

import numpy as np
import pytest
from phylo import time_trees
from phylo.checks import SIX_TAXA, Z_LIMIT, assert_follows, draws_at_heat_zero, six_taxon_file
from phylo.test_dated_priors import errors_of_trees, prior_draws
from scipy import stats

from hyla.core.errors import InputError
from hyla.core.seeding import new_stream
from hyla.phylo.model import PhyloModel

FREE = "prset brlenspr=clock:birthdeath treeagepr=uniform(1,5) speciationpr=gamma(3,4);"


def pure_birth(random):
    return time_trees.birth_death(2, lambda age: (0.8, 0, 0), 5, 0, random)


def test_the_trees_match_a_direct_simulation(tmp_path):
    block = "delete f; prset brlenspr=clock:birthdeath speciationpr=fixed(0.8) treeagepr=fixed(2);"
    draws = prior_draws(tmp_path, block, tree_prior="yule")
    assert np.abs(errors_of_trees(draws, pure_birth)).max() < Z_LIMIT


def test_the_root_and_the_rate_keep_their_priors(tmp_path):
    draws = prior_draws(tmp_path, FREE, tree_prior="yule")
    assert_follows(draws["TH"], stats.uniform(1, 4))
    assert_follows(draws["speciation"], stats.gamma(3, scale=1 / 4))


def test_each_node_has_its_density_under_birth_death_with_no_extinction(tmp_path):
    file = six_taxon_file(tmp_path, f"{FREE} prset extinctionpr=fixed(0);")
    models = PhyloModel(file, tree_prior="yule"), PhyloModel(file)
    samplers = [each.sampler(generations=2000, samplefreq=100, chains=1) for each in models]
    draws = draws_at_heat_zero(samplers[0])[0]
    assert len(np.unique(draws["ages"])) > 50
    for number in range(len(draws["ages"])):
        draw = {name: array[number] for name, array in draws.items()}
        yule, birth_death = (each.starting_at(draw).new_chain(new_stream(1))._state for each in samplers)
        assert yule.nodes.age_terms == pytest.approx(birth_death.nodes.age_terms, abs=1e-10)


def test_the_description_names_and_cites_it():
    model = PhyloModel(SIX_TAXA, tree_prior="yule", calibrations={"root": "fixed(10)"})
    assert "Yule (pure birth)" in model.describe() and "LogNormal(median 0.1," in model.describe()
    assert "Yule 1925" in map(str, model.description.references)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dates": dict(zip("abcdef", range(2000, 2006), strict=True))}, "only living tips, all of one age"),
        ({"calibrations": {"a": "fixed(3)"}}, "Choose coalescent, fossilization or uniform"),
        ({"sampleprob": 0.5}, "choose birthdeath or fossilization"),
    ],
)
def test_what_it_cannot_model_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        PhyloModel(SIX_TAXA, tree_prior="yule", **options)
