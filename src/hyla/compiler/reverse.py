"""Reverse-mode differentiation, from source to source (after Hascoet and Pascual 2013).

The forward sweep pushes on the tape only those overwritten values that the backward sweep will read. A
body whose only effect is to add to the totals needs neither tape nor second sweep: its adjoint is known at
once, so value and gradient come from one pass. A likelihood loop is such a body.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from hyla.compiler.builder import Builder, counter_for
from hyla.compiler.derivatives import active_leaves, pull_back
from hyla.compiler.expression import INT, REAL, TRUE, Buffer, Expr, Load, Storage, Var, equal, expr
from hyla.compiler.statements import (
    Add,
    Assignment,
    Block,
    Body,
    Declare,
    For,
    If,
    Pop,
    Procedure,
    Push,
    Recur,
    Set,
    Statement,
    While,
    declared,
    reads,
    storage_of,
    walk,
    writes,
)

Storages = frozenset[Storage]


class _Sweeps(NamedTuple):
    forward: Body
    backward: Body
    required: Storages  # The backward sweep so far reads these, as they are after the forward sweep so far.


def _find_active(body: Body, inputs: Buffer) -> set[Storage]:
    active: set[Storage] = {inputs}
    assignments = [each for each in walk(body) if isinstance(each, Assignment)]
    while True:
        size = len(active)
        for each in assignments:
            if storage_of(each.place) not in active and active_leaves(each.value, active):
                active.add(storage_of(each.place))
        if len(active) == size:
            return active


class _Differentiator:
    """In its methods, `later` is what may be written between a statement's two sweeps."""

    def __init__(self, body: Body, inputs: Buffer, gradient: Buffer, seeds: Mapping[Var, Expr]) -> None:
        self.seeds: Mapping[Storage, Expr] = dict(seeds.items())
        self.active = _find_active(body, inputs) - set(seeds)
        procedures = [each for each in walk(body) if isinstance(each, Procedure)]
        self.in_procedures = frozenset().union(*(each.shared for each in procedures))
        self.adjoints: dict[Storage, Storage] = {inputs: gradient}

    def adjoint(self, storage: Storage) -> Storage:
        if storage not in self.adjoints:
            name = f"d_{storage.name}"
            adjoint = Var(REAL, name) if isinstance(storage, Var) else Buffer(REAL, storage.size, name)
            self.adjoints[storage] = adjoint
        return self.adjoints[storage]

    def adjoint_place(self, place: Expr) -> Expr:
        adjoint = self.adjoint(storage_of(place))
        return adjoint[place.args[0]] if isinstance(adjoint, Buffer) else adjoint

    def spread(self, value: Expr, seed: Expr, guard: Expr = TRUE) -> Body:
        shares = pull_back(value, seed, guard, self.active)
        return tuple(Add(self.adjoint_place(place), share) for place, share in shares.items())

    def in_one_pass(self, body: Body) -> Body:
        sweeps = self.sequence(body, frozenset(), frozenset())
        return sweeps.forward + sweeps.backward

    def nested(self, body: Body, later: Storages, required: Storages) -> _Sweeps:
        local = declared(body)
        only_adds = (writes(body) - local).issubset(self.seeds)
        # The copies of a body that was split or written out share its storage, which an earlier one may need.
        if only_adds and required.isdisjoint(local) and later.isdisjoint((reads(body) - local) & self.active):
            return _Sweeps(self.in_one_pass(body), (), required)
        return self.sequence(body, later, required)

    def sequence(self, body: Body, later: Storages, required: Storages) -> _Sweeps:
        afterwards = [later]
        for statement in reversed(body[1:]):
            afterwards.append(afterwards[-1] | statement.writes)
        forward: Body = ()
        backward: Body = ()
        for statement, written in zip(body, reversed(afterwards), strict=False):
            ahead, back, required = self.statement(statement, written, required)
            forward, backward = forward + ahead, back + backward
        return _Sweeps(forward, backward, required)

    def statement(self, statement: Statement, later: Storages, required: Storages) -> _Sweeps:
        if isinstance(statement, Assignment):
            return self.assignment(statement, later, required)
        if isinstance(statement, Declare) and statement.storage in self.active:
            code, adjoint = Builder(), self.adjoint(statement.storage)
            code.emit(statement, replace(statement, storage=adjoint))
            if isinstance(adjoint, Buffer):
                code.fill(adjoint, 0.0)
            else:
                code.set(adjoint, 0.0)
            return _Sweeps(code.body, (), required)
        if isinstance(statement, For | While):
            return self.loop(statement, later, required)
        if isinstance(statement, If):
            return self.branch(statement, later, required)
        if isinstance(statement, Procedure):
            return self.procedure(statement, later, required)
        if isinstance(statement, Recur):
            backward = replace(statement, label=(statement.label, "backward"))
            return _Sweeps((statement,), (backward,), required | self.in_procedures)
        if isinstance(statement, Block):
            return self.nested(statement.body, later, required)
        return _Sweeps((statement,), (), required)

    def assignment(self, statement: Assignment, later: Storages, required: Storages) -> _Sweeps:
        place, storage = statement.place, storage_of(statement.place)
        if storage in self.seeds:
            shares = self.spread(statement.value, self.seeds[storage])
            if later.isdisjoint(statement.reads & self.active):
                return _Sweeps((statement, *shares), (), required)
            return _Sweeps((statement,), shares, required | reads(shares))
        if isinstance(place, Load) and storage in place.index.reads:
            # The write may change its own index, which the backward sweep could then not find.
            index = Var(INT)
            steps = Declare(index), Set(index, place.index), replace(statement, place=place.buffer[index])
            return self.sequence(steps, later, required | {index})

        code = Builder()
        if storage in self.active:
            seed = code.freeze(self.adjoint_place(place))
            if isinstance(statement, Set):
                code.set(self.adjoint_place(place), 0.0)
            # A value that was computed in vain, such as one hoisted from a branch, adds nothing.
            code.emit(*self.spread(statement.value, seed, ~equal(seed, 0.0)))
        required |= reads(code.body)
        if storage not in required:
            return _Sweeps((statement,), code.body, required)
        required = required | place.index.reads if isinstance(place, Load) else required - {storage}
        return _Sweeps((Push(place), statement), (Pop(place), *code.body), required)

    def procedure(self, procedure: Procedure, later: Storages, required: Storages) -> _Sweeps:
        """Each run leaves its own variables on the tape, and the matching backward run takes them up."""
        body = self.sequence(procedure.body, later | procedure.writes, required | self.in_procedures)
        own = Procedure(None, body.forward).scalars
        forward = Procedure(procedure.label, (*body.forward, *map(Push, own)))
        taken_up = [step for variable in reversed(own) for step in (Declare(variable), Pop(variable))]
        backward = Procedure((procedure.label, "backward"), (*taken_up, *body.backward))
        return _Sweeps((forward,), (backward,), body.required | self.in_procedures)

    def branch(self, branch: If, later: Storages, required: Storages) -> _Sweeps:
        then, otherwise = (self.nested(body, later, required) for body in branch.bodies)
        required = then.required | otherwise.required
        forward = If(branch.condition, then.forward, otherwise.forward)
        backward = If(branch.condition, then.backward, otherwise.backward)
        return self.controlled(forward, backward, branch.condition, required)

    def loop(self, loop: For | While, later: Storages, required: Storages) -> _Sweeps:
        while True:
            body = self.nested(loop.body, later | loop.writes, required)
            is_settled = (body.required - required).isdisjoint(loop.writes)
            required |= body.required
            if is_settled:
                break
        if isinstance(loop, For):
            backward = For(body.backward, loop.counter, loop.count, not loop.downwards)
            return self.controlled(replace(loop, body=body.forward), backward, loop.count, required)
        if not body.backward:
            return _Sweeps((replace(loop, body=body.forward),), (), required)
        iterations = Var(INT)
        counted = While((*body.forward, Add(iterations, expr(1))), loop.condition)
        undone = For(body.backward, counter_for(iterations), iterations)
        forward = Declare(iterations), Set(iterations, expr(0)), counted, Push(iterations)
        return _Sweeps(forward, (Pop(iterations), undone), required)

    def controlled(
        self, forward: Statement, backward: Statement, control: Expr, required: Storages
    ) -> _Sweeps:
        """The backward sweep computes the condition or count again, unless the statement changed it."""
        if not any(backward.bodies):
            return _Sweeps((forward,), (), required)
        if control.reads.isdisjoint(forward.writes):
            return _Sweeps((forward,), (backward,), required | control.reads)
        saved = Var(control.kind)
        undo = Pop(saved), backward.with_expressions(lambda _: saved)
        return _Sweeps((Declare(saved), Set(saved, control), forward, Push(saved)), undo, required)


def adding_gradient(body: Body, inputs: Buffer, gradient: Buffer, seeds: Mapping[Var, Expr]) -> Body:
    """Do as `differentiate`, but add to what `gradient` holds already."""
    return _Differentiator(body, inputs, gradient, seeds).in_one_pass(body)


def differentiate(body: Body, inputs: Buffer, gradient: Buffer, seeds: Mapping[Var, Expr]) -> Body:
    """Code that also fills `gradient` with the derivative of the sum of each total times its seed.

    The body may only add to the totals, and never read them.
    """
    code = Builder()
    code.fill(gradient, 0.0)
    return code.body + adding_gradient(body, inputs, gradient, seeds)
