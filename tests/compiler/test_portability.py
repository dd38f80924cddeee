"""Code for other systems is emitted here, and may call only the functions that Hyla registers."""

import re

import llvmlite.binding as llvm
import numpy as np
import pytest

import hyla
from hyla.compiler import executable
from hyla.compiler.llvm_module import emit
from hyla.stan.lowering.programs import DensityOptions

CODE = """
data { int N; array[N] int y; array[N] int group; vector[N] x; }
parameters { vector[20] effect; real<lower=0> nu; real<lower=0, upper=1> share; }
model {
  vector[N] level;
  level[1] = share;
  for (n in 2:N) level[n] = tanh(level[n - 1] * share + floor(x[n] * nu)) ^ 3;
  for (n in 1:3) { vector[n] part = level[1:n]; target += log_sum_exp(part) + n %/% 2; }
  effect ~ student_t(nu, 0, 1);
  y ~ bernoulli_logit(effect[group] + level);
  y ~ poisson(exp(x * share) + sqrt(nu));
}
generated quantities { int count = poisson_rng(nu) + binomial_rng(40, share); real g = gamma_rng(nu, 1); }
"""
SYSTEMS = [
    ("x86_64-pc-windows-msvc", "x86-64", 4),
    ("x86_64-pc-windows-msvc", "haswell", 4),
    ("x86_64-pc-windows-msvc", "znver4", 8),
    ("arm64-apple-macosx11.0.0", "apple-m1", 4),
    ("x86_64-apple-macosx10.15.0", "core2", 4),
    ("aarch64-unknown-linux-gnu", "generic", 4),
]


@pytest.fixture(scope="module")
def programs():
    random = np.random.default_rng(1)
    data = {
        "N": 50,
        "y": random.integers(0, 2, 50),
        "group": random.integers(1, 21, 50),
        "x": random.normal(size=50),
    }
    compiled = hyla.StanModel(code=CODE, data=data).target.programs
    return compiled.density(DensityOptions()), compiled.draws(False)


@pytest.mark.parametrize(("triple", "cpu", "width"), SYSTEMS)
def test_emitted_code_calls_only_registered_functions(programs, triple, cpu, width):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        machine = llvm.Target.from_triple(triple).create_target_machine(cpu, opt=2, codemodel="default")
    except RuntimeError:
        pytest.skip(f"this llvmlite has no back end for {triple}")
    for program in programs:
        assembly = machine.emit_assembly(
            executable.optimised_module(emit(program, width)[0], machine, llvm.get_global_context())
        )
        called = set(re.findall(r"^\s+(?:callq?|bl)\s+\*?([\w.$]+)", assembly, re.MULTILINE))
        names = {name[1:] if "apple" in triple else name for name in called}
        assert "hyla_log" in names
        assert names <= {"run", "grow", *(f"hyla_{name}" for name in executable.C_FUNCTIONS)}


@pytest.mark.parametrize("width", [1, 2, 4, 8])
def test_every_vector_width_gives_the_same_gradient(programs, width):
    position, gradients = np.random.default_rng(2).normal(size=22), np.empty((2, 22))
    for lanes, gradient in zip((1, width), gradients, strict=True):
        compiled = executable.Executable(programs[0], lanes)
        workspace = compiled.new_workspace()
        workspace[0] = 1
        assert compiled(position, gradient, workspace) == 0
    assert gradients[1] == pytest.approx(gradients[0], rel=1e-11)
