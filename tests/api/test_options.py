"""Each option is declared once, and means the same in every interface."""

import inspect

import pytest
from helpers import heights_model

import hyla
from hyla.cli.commands import hyla as command
from hyla.methods.options import OPTIONS, SampleOptions


@pytest.mark.parametrize("value", [1, None, False])
@pytest.mark.parametrize("call", [hyla.sample, hyla.grid, hyla.optimize])
def test_an_unknown_option_is_an_error_whatever_its_value(call, value):
    with pytest.raises(hyla.InputError, match=r"(?s)no option 'sed'.*'seed'"):
        call(heights_model(), sed=value)


def test_a_word_is_not_taken_for_a_flag():
    with pytest.raises(hyla.InputError, match="neither True nor False"):
        hyla.sample(heights_model(), prior_only="False")


@pytest.mark.parametrize(
    ("method", "name", "call"),
    [
        ("nuts", "stan", hyla.sample),
        ("mc3", "fit", hyla.sample),
        ("grid", "stan", hyla.grid),
        ("trees", "phylo", hyla.sample),
        ("resume", "resume", hyla.resume),
    ],
)
def test_every_option_reaches_the_command_line_the_signature_and_the_help(method, name, call):
    on_command_line = {each.name for each in command.commands[name].params}
    for option, declared in OPTIONS[method].items():
        assert (option in on_command_line) != declared.is_python_only
        assert option in inspect.signature(call).parameters
        assert f"    {option}: " in call.__doc__


def test_an_editor_knows_every_option_of_sample():
    assert SampleOptions.__annotations__.keys() == {
        name for each in OPTIONS.keys() - {"resume"} for name in OPTIONS[each]
    }


def test_false_leaves_an_option_out_and_no_name_is_special():
    for model in (heights_model(), lambda x: -x * x):
        assert hyla.sample(model, gradient=False, draws=5).finished
    with pytest.raises(hyla.InputError, match="no option 'given'"):
        hyla.sample(heights_model(), given=1)
