"""WGSL's uniformity analysis: all invocations must reach a barrier, a derivative or a subgroup call together.

The specification draws a graph of what depends on what. Here each function is walked with the same rules,
once for each combination of uniform and non-uniform arguments, and each loop until nothing changes.
"""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lark import Token

from .parsing import Node, attributes_of, rejection, words_of

# The name of what makes a value, or the control flow, differ between invocations. None if it is uniform.
Taint = str | None
_Values = dict[object, Taint]  # of a function's variables

_BARRIERS = ("workgroupBarrier", "storageBarrier", "textureBarrier", "workgroupUniformLoad")
_DERIVATIVE = re.compile(r"(?:dpdx|dpdy|fwidth)(?:Coarse|Fine)?|textureSample(?:Bias|Compare)?")
_OF_SUBGROUPS = re.compile(r"(?:subgroup|quad)[A-Z]\w*")
_SAME_IN_A_SUBGROUP = re.compile(
    r"subgroup(?:Add|All|And|Any|Ballot|Broadcast|BroadcastFirst|Max|Min|Mul|Or|Xor)"
)
_UNIFORM_ARGUMENTS = {
    "workgroupUniformLoad": 0,
    "subgroupShuffleUp": 1,
    "subgroupShuffleDown": 1,
    "subgroupShuffleXor": 1,
}
_UNIFORM_BUILT_INS = ("workgroup_id", "workgroup_index", "num_workgroups", "subgroup_size", "num_subgroups")
_NEXT, _BREAK, _CONTINUE, _RETURN = (frozenset([word]) for word in ("next", "break", "continue", "return"))


class _View(NamedTuple):
    """A reference or a pointer."""

    variable: object = None  # None for one at the module's scope
    contents: Taint = None  # of one at the module's scope, or of one that is being passed to a function
    address: Taint = None
    is_whole: bool = True
    is_pointer: bool = False


_Term = Taint | _View


class _Flow(NamedTuple):
    """After a statement."""

    control: Taint
    behaviours: frozenset[str] = _NEXT


def require_uniform(module: Node, has_subgroups: bool) -> None:
    for within_subgroup in (False, True)[: 1 + has_subgroups]:
        analysis = _Analysis(module, within_subgroup)
        for name in analysis.functions:
            analysis.called(name, None, analysis.own_arguments(name))


def _first(taints: Iterable[Taint]) -> Taint:
    return next(filter(None, taints), None)


def _merged(states: list[_Values]) -> _Values:
    return {key: _first(each.get(key) for each in states) for state in states for key in state}


def _filters(attributes: list[tuple[str, list[str]]]) -> dict[str, str]:
    """The severity of each rule."""
    return {words[1]: words[0] for name, words in attributes if name == "diagnostic" and len(words) == 2}


class _Analysis:
    """Of one module, for the invocations of a work group or for those of a subgroup."""

    def __init__(self, module: Node, within_subgroup: bool) -> None:
        self.within_subgroup = within_subgroup
        self.functions = {each.children[1]: each for each in module.children_of_kind("function")}
        self._structs = {each.children[0]: each.children[1:] for each in module.children_of_kind("struct")}
        directives = (each.children for each in module.children_of_kind("directive"))
        self.filters = _filters(
            [(name, words_of(rest[0])) for name, *rest in directives if name == "diagnostic"]
        )
        self.variables: dict[str, _Term] = {}
        self.writable_textures: set[str] = set()
        self._results: dict[object, tuple[Taint, _Values]] = {}
        for declaration in (each.children[1] for each in module.children_of_kind("global_value")):
            if declaration.data == "variable":
                space, name, type_name, _ = declaration.children
                is_mutable = not {"private", "workgroup", "read_write"}.isdisjoint(words_of(space))
                self.variables[name] = _View(contents=name if is_mutable else None)
                if type_name and "read_write" in words_of(type_name.children[1]):
                    self.writable_textures.add(name)

    def own_arguments(self, function: str) -> tuple[_Term, ...]:
        """An entry point's, or for another function the most uniform that it could get."""
        attributes, _, parameters, *_ = self.functions[function].children
        stages = {"compute", "fragment", "vertex"} & dict(attributes_of(attributes.children)).keys()
        if not stages:
            return tuple(map(self._parameter, parameters.children))
        return tuple(self._input(each, "compute" in stages) for each in parameters.children)

    def _input(self, parameter: Node, is_compute: bool) -> Taint:
        """A struct is uniform only if all its members are."""
        uniform = {*_UNIFORM_BUILT_INS} if is_compute else set()
        if self.within_subgroup:
            uniform |= {"subgroup_id", "subgroup_size"}
        _, name, type_name = parameter.children
        for each in self._structs.get(type_name.children[0], [parameter]):
            if not set(dict(attributes_of(each.children[0].children)).get("builtin", ())) & uniform:
                return str(name)
        return None

    def _parameter(self, parameter: Node) -> _Term:
        _, name, type_name = parameter.children
        if type_name.children[0] != "ptr":
            return None
        words = words_of(type_name.children[1])
        if "function" in words[:1]:
            return _View(variable=True, is_pointer=True)
        is_mutable = not {"private", "workgroup", "read_write"}.isdisjoint(words)
        return _View(contents=name if is_mutable else None, is_pointer=True)

    def called(self, function: str, control: Taint, arguments: tuple[_Term, ...]) -> tuple[Taint, _Values]:
        """The result, and by its number what each pointer parameter points to afterwards."""
        if (key := (function, control, arguments)) not in self._results:
            self._results[key] = None, {}  # for recursion, which wgpu rejects
            self._results[key] = _Walk(self).function(self.functions[function], control, arguments)
        return self._results[key]


@dataclass
class _Walk:
    """Through one function. It has a method for each of the grammar's statements and expressions."""

    analysis: _Analysis
    names: ChainMap[str, _Term] = field(default_factory=ChainMap)
    filters: dict[str, str] = field(default_factory=dict)
    values: _Values = field(default_factory=dict)
    result: Taint = None
    at_returns: list[_Values] = field(default_factory=list)
    at_breaks: list[_Values] = field(default_factory=list)
    at_continues: list[_Values] = field(default_factory=list)

    def function(self, node: Node, control: Taint, arguments: tuple[_Term, ...]) -> tuple[Taint, _Values]:
        attributes, _, parameters, *_, body = node.children
        self.names = ChainMap({}, self.analysis.variables)
        self.filters = self.analysis.filters | _filters(attributes_of(attributes.children))
        for number, (parameter, argument) in enumerate(zip(parameters.children, arguments, strict=False)):
            name = parameter.children[1]
            self.names[name] = argument
            if isinstance(argument, _View) and argument.variable is not None:
                self.names[name] = _View(number, address=argument.address, is_pointer=True)
                self.values[number] = argument.contents
        if self._walk(body, control).behaviours & _NEXT:
            self.at_returns.append(self.values)
        return self.result, _merged(self.at_returns)

    def _walk(self, node: Node, control: Taint) -> Any:
        return getattr(self, f"_{node.data}")(control, *node.children)

    @contextmanager
    def _scope(self, attributes: Iterable[Node] = ()) -> Iterator[None]:
        names, filters = self.names, self.filters
        self.names, self.filters = names.new_child(), filters | _filters(attributes_of([*attributes]))
        yield
        self.names, self.filters = names, filters

    # Statements give a _Flow.

    def _attributed(self, control: Taint, attribute: Node, statement: Node) -> Any:
        with self._scope([attribute]):
            return self._walk(statement, control)

    def _block(self, control: Taint, *statements: Node) -> _Flow:
        with self._scope():
            return self._in_turn(control, statements)

    def _in_turn(self, control: Taint, statements: Iterable[Node]) -> _Flow:
        behaviours = _NEXT
        for statement in statements:
            if behaviours & _NEXT:
                control, more = self._walk(statement, control)
                behaviours = behaviours - _NEXT | more
        return _Flow(control, behaviours)

    def _variable(
        self, control: Taint, space: Node, name: Token, type_name: Node, value: Node | None
    ) -> _Flow:
        self.values[name, name.start_pos] = self._value(value, control)
        self.names[name] = _View((name, name.start_pos))
        return _Flow(control)

    def _constant(
        self, control: Taint, keyword: Node, name: Token, type_name: Node, value: Node | None
    ) -> _Flow:
        term = self._walk(value, control) if value else None
        self.names[name] = (
            term if isinstance(term, _View) and term.is_pointer else self._loaded(term, control)
        )
        return _Flow(control)

    def _assignment(self, control: Taint, target: Node, value: Node) -> _Flow:
        self._store(self._walk(target, control), self._value(value, control))
        return _Flow(control)

    def _update(self, control: Taint, target: Node, sign: Token, value: Node | None = None) -> _Flow:
        view = self._walk(target, control)
        self._store(view, self._value(value, control) or self._loaded(view, control))
        return _Flow(control)

    def _store(self, view: _Term, value: Taint) -> None:
        if isinstance(view, _View) and view.variable is not None:
            rest = None if view.is_whole else self.values.get(view.variable)
            self.values[view.variable] = value or view.address or rest

    def _evaluation(self, control: Taint, value: Node | None = None) -> _Flow:
        self._value(value, control)
        return _Flow(control)

    _assertion = _discard = _evaluation

    def _continuing(self, control: Taint, body: Node) -> Any:
        """Outside a loop, which wgpu rejects."""
        return self._walk(body, control)

    def _return_statement(self, control: Taint, value: Node | None) -> _Flow:
        self.result = self._value(value, control) or self.result
        self.at_returns.append(dict(self.values))
        return _Flow(control, _RETURN)

    def _break_statement(self, control: Taint) -> _Flow:
        self.at_breaks.append(dict(self.values))
        return _Flow(control, _BREAK)

    def _break_if(self, control: Taint, condition: Node) -> _Flow:
        control = self._value(condition, control)
        self.at_breaks.append(dict(self.values))
        return _Flow(control, _BREAK | _NEXT)

    def _continue_statement(self, control: Taint) -> _Flow:
        self.at_continues.append(dict(self.values))
        return _Flow(control, _CONTINUE)

    def _branch(self, body: Node | None, control: Taint, ends: list[_Values]) -> _Flow:
        """The values after it go to `ends`, if it has an end, and the walk keeps those from before."""
        before = dict(self.values)
        flow: _Flow = self._walk(body, control) if body else _Flow(control)
        if flow.behaviours & _NEXT:
            ends.append(self.values)
        self.values = before
        return flow

    def _if_statement(self, control: Taint, *parts: Node) -> _Flow:
        """Invocations meet again after a branch, unless one of its sides jumps away."""
        ends: list[_Values] = []
        branches = []
        for condition, body in zip(parts[:-1:2], parts[1::2], strict=True):
            before, control = control, self._value(condition, control)
            branches.append((before, self._branch(body, control, ends)))
        flow = self._branch(parts[-1], control, ends)
        for before, taken in reversed(branches):
            behaviours = taken.behaviours | flow.behaviours
            flow = _Flow(before if behaviours == _NEXT else taken.control or flow.control, behaviours)
        self.values = _merged(ends)
        return flow

    def _switch(self, control: Taint, selector: Node, attributes: Node, *clauses: Node) -> _Flow:
        selected, outer_breaks = self._value(selector, control), self.at_breaks
        self.at_breaks = []
        with self._scope(attributes.children):
            flows = [self._branch(each.children[-1], selected, self.at_breaks) for each in clauses]
        self.values, self.at_breaks = _merged(self.at_breaks), outer_breaks
        behaviours = _after_breaks(frozenset().union(*(each.behaviours for each in flows)))
        return _Flow(control if behaviours == _NEXT else _first(each.control for each in flows), behaviours)

    def _while_loop(self, control: Taint, condition: Node, body: Node) -> _Flow:
        return self._for_loop(control, None, condition, None, body)

    def _for_loop(
        self, control: Taint, start: Node | None, condition: Node | None, step: Node | None, body: Node
    ) -> _Flow:
        with self._scope():
            if start:
                self._walk(start, control)
            return self._repeat(control, [Node("break_if", [condition]), body] if condition else [body], step)

    def _loop(self, control: Taint, body: Node) -> _Flow:
        if body.data == "attributed":
            with self._scope(body.children[:1]):
                return self._loop(control, body.children[1])
        statements = [each for each in body.children if each.data != "continuing"]
        continuing = (each.children[0] for each in body.children_of_kind("continuing"))
        return self._repeat(control, statements, next(continuing, None))

    def _repeat(self, control: Taint, statements: list[Node], continuing: Node | None) -> _Flow:
        outer, at_top = (self.at_breaks, self.at_continues), control
        while True:
            before, self.at_breaks, self.at_continues = dict(self.values), [], []
            with self._scope():
                flow = self._in_turn(at_top, statements)
                if not flow.behaviours & (_NEXT | _CONTINUE):
                    break
                self.values = _merged(
                    [*self.at_continues, *([self.values] if flow.behaviours & _NEXT else [])]
                )
                last = self._walk(continuing, flow.control) if continuing else flow
                flow = _Flow(last.control, flow.behaviours | last.behaviours)
            self.values = _merged([before, self.values])
            if (at_top, before) == (at_top or flow.control, self.values):
                break
            at_top = at_top or flow.control
        self.values, (self.at_breaks, self.at_continues) = _merged(self.at_breaks), outer
        behaviours = _after_breaks(flow.behaviours - _NEXT - _CONTINUE)
        return _Flow(flow.control if behaviours & _RETURN else control, behaviours)

    # Expressions give a _Term.

    def _value(self, node: Node | None, control: Taint) -> Taint:
        return self._loaded(self._walk(node, control) if node else None, control)

    def _loaded(self, term: _Term, control: Taint) -> Taint:
        if not isinstance(term, _View):
            return term or control
        return (None if term.is_pointer else self._contents(term)) or term.address or control

    def _contents(self, view: _View) -> Taint:
        return view.contents if view.variable is None else self.values.get(view.variable)

    def _number(self, control: Taint, text: Token) -> _Term:
        return None

    def _name(self, control: Taint, name: Token, template: Node | None) -> _Term:
        return self.names.get(name)

    def _operation(self, control: Taint, *operands_and_signs: Node) -> _Term:
        return _first([self._value(each, control) for each in operands_and_signs[::2]])

    _negation = _complement = _operation

    def _short_circuit(self, control: Taint, *operands_and_signs: Node) -> _Term:
        for operand in operands_and_signs[::2]:
            control = self._value(operand, control)
        return control

    def _address(self, control: Taint, operand: Node) -> _Term:
        term: _Term = self._walk(operand, control)
        return term._replace(is_pointer=True) if isinstance(term, _View) else term

    def _dereference(self, control: Taint, operand: Node) -> _Term:
        term: _Term = self._walk(operand, control)
        return term._replace(is_pointer=False) if isinstance(term, _View) else term

    def _member(self, control: Taint, whole: Node, name: Token) -> _Term:
        return self._index(control, whole, None)

    def _index(self, control: Taint, whole: Node, index: Node | None) -> _Term:
        term: _Term = self._walk(whole, control)
        place = self._value(index, control)
        if isinstance(term, _View):
            return term._replace(address=term.address or place, is_whole=False, is_pointer=False)
        return term or place

    def _call(self, control: Taint, callee: Node, arguments: Node) -> _Term:
        name = callee.children[0]
        terms = [self._walk(each, control) for each in arguments.children]
        if name not in self.analysis.functions:
            is_shared = name == "textureLoad" and self.analysis.writable_textures & set(
                words_of(arguments)[:1]
            )
            return self._built_in(control, name, [self._loaded(each, control) for each in terms]) or (
                name if is_shared else None
            )
        pointers = {n: each for n, each in enumerate(terms) if isinstance(each, _View) and each.is_pointer}
        passed = tuple(
            each._replace(contents=self._contents(each)) if n in pointers else self._loaded(each, control)
            for n, each in enumerate(terms)
        )
        result, contents = self.analysis.called(name, control, passed)
        for number, pointer in pointers.items():
            self._store(pointer, contents.get(number))
        return result

    def _built_in(self, control: Taint, name: Token, arguments: list[Taint]) -> Taint:
        within_subgroup = self.analysis.within_subgroup
        if _OF_SUBGROUPS.fullmatch(name):
            is_checked = within_subgroup and self.filters.get("subgroup_uniformity", "error") == "error"
            varies = not (within_subgroup and _SAME_IN_A_SUBGROUP.fullmatch(name))
        elif _DERIVATIVE.fullmatch(name):
            is_checked = not within_subgroup and self.filters.get("derivative_uniformity", "error") == "error"
            varies = True
        else:
            is_checked, varies = (
                not within_subgroup and name in _BARRIERS,
                bool(re.match("atomic[A-Z]", name)),
            )
        if is_checked and control:
            raise rejection(
                name, f"{name} needs uniform control flow, but whether it is reached depends on `{control}`"
            )
        if is_checked and (taint := dict(enumerate(arguments)).get(_UNIFORM_ARGUMENTS.get(name, -1))):
            raise rejection(name, f"{name} needs a uniform argument, but this one depends on `{taint}`")
        return name if varies else _first(arguments)


def _after_breaks(behaviours: frozenset[str]) -> frozenset[str]:
    return behaviours - _BREAK | _NEXT if behaviours & _BREAK else behaviours
