"""Statements: lowers a function's body into blocks."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lark import Token

from ..parsing import Node
from .builder import Lowered
from .expressions import Callee, Expressions
from .operators import as_type, binary
from .types import U32, Vector


class Statements:
    """It has a method for each of the grammar's."""

    def __init__(self, expressions: Expressions, callee: Callee) -> None:
        self._expressions, self._builder, self._callee = expressions, expressions.builder, callee
        self._break, self._continue = "", ""  # where each goes

    def lower(self) -> None:
        builder, callee = self._builder, self._callee
        builder.start_function(callee.id, callee.result)
        parameters = {name: builder.emit("OpFunctionParameter", of) for name, of in callee.parameters.items()}
        self._expressions.scope = ChainMap(parameters)
        builder.start_block()
        self._lower(callee.body)
        builder.do("OpUnreachable" if callee.result else "OpReturn")

    def _lower(self, node: Node | None) -> None:
        if node:
            self._builder.line = node.line or self._builder.line
            getattr(self, f"_{node.data}")(*node.children)

    @contextmanager
    def _nested(self, break_to: str = "", continue_at: str = "") -> Iterator[None]:
        outer = self._expressions.scope, self._break, self._continue
        self._expressions.scope = outer[0].new_child()
        self._break, self._continue = break_to or self._break, continue_at or self._continue
        yield
        self._expressions.scope, self._break, self._continue = outer

    def _block(self, *statements: Node) -> None:
        with self._nested():
            for each in statements:
                self._lower(each)

    def _attributed(self, attribute: Node, statement: Node) -> None:
        self._lower(statement)

    def _assertion(self, condition: Node) -> None:
        return

    def _variable(self, space: Node | None, name: Token, declared: Node | None, initial: Node | None) -> None:
        of = self._expressions.type(declared) if declared else None
        first = (
            as_type(self._builder, self._expressions.value(initial), of)
            if initial
            else self._builder.zero(of or U32)
        )
        self._expressions.scope[name] = self._builder.variable(name, first.type, first)

    def _constant(self, keyword: Node, name: Token, declared: Node | None, initial: Node) -> None:
        value, of = self._expressions.value(initial), self._expressions.type(declared) if declared else None
        self._expressions.scope[name] = (
            as_type(self._builder, value, of) if of or keyword.children == ["let"] else value
        )

    def _assignment(self, target: Node, value: Node) -> None:
        self._store(target, lambda _: self._expressions.value(value))

    def _update(self, target: Node, sign: Token, value: Node | None = None) -> None:
        def updated(reference: Lowered) -> Lowered:
            old = self._expressions.loaded(reference)
            operand = self._expressions.value(value) if value else self._builder.constant(1, Vector("int"))
            return binary(self._builder, sign[:-1], old, operand)

        self._store(target, updated)

    def _store(self, target: Node, new: Callable[[Lowered], Lowered]) -> None:
        reference, line = self._expressions.term(target), self._builder.line
        value = as_type(self._builder, new(reference), reference.type)
        self._builder.line = line
        self._builder.do("OpStore", reference, value)
        if reference.vector:  # WGSL lets a store to one component touch them all.
            self._builder.do("RewriteVector", reference.vector)

    def _evaluation(self, expression: Node) -> None:
        self._expressions.term(expression)

    def _return_statement(self, value: Node | None) -> None:
        if value:
            self._builder.leave_block(
                "OpReturnValue", as_type(self._builder, self._expressions.value(value), self._callee.result)
            )
        else:
            self._builder.leave_block("OpReturn")

    def _break_statement(self) -> None:
        self._builder.leave_block("OpBranch", self._break)

    def _continue_statement(self) -> None:
        self._builder.leave_block("OpBranch", self._continue)

    def _break_if(self, condition: Node) -> None:
        further = self._builder.new_id()
        self._builder.leave_block(
            "OpBranchConditional", self._expressions.value(condition), self._break, further, then=further
        )

    def _if_statement(self, condition: Node, body: Node, *rest: Node) -> None:
        builder, value = self._builder, self._expressions.value(condition)
        taken, other, end = (builder.new_id() for _ in range(3))
        builder.do("OpSelectionMerge", end)
        builder.leave_block("OpBranchConditional", value, taken, other, then=taken)
        self._lower(body)
        builder.leave_block("OpBranch", end, then=other)
        self._lower(Node("if_statement", list(rest)) if rest[1:] else rest[0])
        builder.leave_block("OpBranch", end, then=end)

    def _switch(self, selector: Node, attributes: Node, *clauses: Node) -> None:
        builder, value = self._builder, as_type(self._builder, self._expressions.value(selector), None)
        labels, end, cases = [builder.new_id() for _ in clauses], builder.new_id(), list[object]()
        for label, clause in zip(labels, clauses, strict=True):
            for each in clause.children[:-1]:
                cases = (
                    [label, *cases]
                    if each.data == "default"
                    else [*cases, self._expressions.whole(each), label]
                )
        builder.do("OpSelectionMerge", end)
        builder.do("OpSwitch", value, *cases)
        for label, clause in zip(labels, clauses, strict=True):
            builder.start_block(label)
            with self._nested(break_to=end):
                self._lower(clause.children[-1])
            builder.do("OpBranch", end)
        builder.start_block(end)

    def _loop(self, body: Node) -> None:
        while body.data == "attributed":
            body = body.children[1]
        steps = body.children_of_kind("continuing")
        self._repeat(
            None,
            [each for each in body.children if each.data != "continuing"],
            steps[0].children[0] if steps else None,
        )

    def _while_loop(self, condition: Node, body: Node) -> None:
        self._repeat(condition, [body], None)

    def _for_loop(self, start: Node | None, condition: Node | None, step: Node | None, body: Node) -> None:
        with self._nested():
            self._lower(start)
            self._repeat(condition, [body], step)

    def _repeat(self, condition: Node | None, body: list[Node], step: Node | None) -> None:
        builder = self._builder
        head, test, turn, again, end = (builder.new_id() for _ in range(5))
        builder.leave_block("OpBranch", head, then=head)
        builder.do("OpLoopMerge", end, again)
        builder.leave_block("OpBranch", test, then=test)
        if condition:
            builder.leave_block(
                "OpBranchConditional", self._expressions.value(condition), turn, end, then=turn
            )
        with self._nested(end, again):
            for each in body:
                self._lower(each)
            builder.leave_block("OpBranch", again, then=again)
            self._lower(step)
        builder.leave_block("OpBranch", head, then=end)
