import pytest
from results import conjugate


@pytest.fixture(scope="package")
def formula_fit():
    return conjugate.formula()


@pytest.fixture(scope="package")
def program_fit():
    return conjugate.program()


@pytest.fixture(scope="package")
def multilevel_fit():
    return conjugate.formula("+ (1 | g)", sd="constant(1)")


@pytest.fixture(params=["formula_fit", "program_fit"])
def either_fit(request):
    return request.getfixturevalue(request.param)
