"""Reads the text of an optimised XLA program, and counts what a GPU does to run it."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterator, Mapping

HEADER = re.compile(r"(ENTRY )?%(\S+) \(.*\{$")
LINE = re.compile(r"\s+(?:ROOT )?%(\S+) = (\(.*?\)|\S+) ([a-z0-9-]+)\((.*?)\)(?:, (.*))?$")
ARRAY = re.compile(r"(\w+)\[([\d,]*)\]")
BOOKKEEPING = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all"}
"""The instructions that launch no kernel."""
CONTROL_FLOW = {"while", "conditional", "call"}


@dataclasses.dataclass(frozen=True)
class Instruction:
    """One line of an HLO program."""

    name: str
    computation: str
    result: str
    """Its type, such as `f32[64,3]{1,0}`, or a tuple of those."""
    opcode: str
    arguments: str
    attributes: str

    @property
    def dtypes(self) -> list[str]:
        return [dtype for dtype, _ in ARRAY.findall(self.result)]

    @property
    def size(self) -> int:
        """The number of elements in its largest result."""
        return max((_elements(shape) for _, shape in ARRAY.findall(self.result)), default=0)

    @property
    def result_bytes(self) -> int:
        arrays = ((re.sub(r"\D", "", dtype), shape) for dtype, shape in ARRAY.findall(self.result))
        return sum(int(bits or 8) // 8 * _elements(shape) for bits, shape in arrays)

    @property
    def trips(self) -> int | None:
        """How many turns a loop makes, or `None` if that depends on the data."""
        known = self.attribute(r'"known_trip_count":\{"n":"(\d+)"')
        return None if known is None else int(known)

    def attribute(self, pattern: str) -> str | None:
        """Returns the first group of `pattern` in its attributes, or `None` if there is none."""
        found = re.search(pattern, self.attributes)
        return found and found[1]

    def __str__(self) -> str:
        source = self.attribute(r'op_name="([^"]*)"')
        return f"{self.opcode} {self.result[:40]} from {source}"


def _elements(shape: str) -> int:
    return math.prod(int(side or 1) for side in shape.split(","))


class Program:
    """The computations of a program, each a list of instructions that ends in its result."""

    def __init__(self, text: str) -> None:
        self.computations: dict[str, list[Instruction]] = {}
        for line in text.splitlines():
            if header := HEADER.match(line):
                current = self.computations[name := header[2]] = []
                if header[1]:
                    self.entry = name
            elif parts := LINE.match(line):
                current.append(Instruction(parts[1], name, *parts.groups("")[1:]))
        self._named = {(each.computation, each.name): each for each in self}
        self._callers = {callee: each for each in self for callee in self.called_by(each)}

    def __iter__(self) -> Iterator[Instruction]:
        for instructions in self.computations.values():
            yield from instructions

    def operands(self, instruction: Instruction) -> list[Instruction]:
        """Returns the instructions whose results are this one's arguments."""
        names = re.findall(r"%([\w.-]+)", instruction.arguments)
        return [self._named[instruction.computation, name] for name in names]

    def called_by(self, instruction: Instruction) -> list[str]:
        """Returns the computations that an instruction runs, such as a loop's test and body."""
        names = re.findall(r"%([\w.-]+)", instruction.attributes)
        return [name for name in names if name in self.computations]

    def origin(self, instruction: Instruction) -> Instruction:
        """Returns the instruction that made this value, looking through tuples and fusions."""
        caller = self._callers.get(instruction.computation)
        if instruction.opcode == "parameter" and caller and caller.opcode == "fusion":
            return self.origin(self.operands(caller)[int(instruction.arguments)])
        if instruction.opcode == "fusion":
            return self.origin(self.computations[self.called_by(instruction)[0]][-1])
        if instruction.opcode == "get-tuple-element":
            whole = self.origin(self.operands(instruction)[0])
            if whole.opcode == "tuple":
                index = int(instruction.attribute(r"index=(\d+)") or 0)
                return self.origin(self.operands(whole)[index])
        return instruction

    def loop_body(self, trips: int) -> str:
        """Returns the body of the loop that makes `trips` turns, such as the search's.

        If there are several, it takes the one that launches the most kernels itself.
        """
        loops = [each for each in self if each.opcode == "while" and each.trips == trips]
        bodies = {body: self.computations[body] for _, body in map(self.called_by, loops)}
        return max(bodies, key=lambda body: sum(map(_launches, bodies[body])))

    def bytes_written(self, kernel: Instruction) -> int:
        """Returns the size of a kernel's results, or of its change to an array in place."""
        last = self.origin(kernel)
        if last.opcode in ("dynamic-update-slice", "scatter"):
            return self.operands(last)[2 if last.opcode == "scatter" else 1].result_bytes
        return kernel.result_bytes

    def counts(
        self, computation: str | None = None, turns: Callable[[Instruction], float] = lambda _: 1
    ) -> dict[str, float]:
        """Counts what the GPU does to run a computation once.

        Args:
            computation: its name. The default is the whole program.
            turns: how many turns to count for an open-ended loop.

        Returns:
            The `kernels` executed and the `bytes` that they write, with every loop's turns and
            each conditional's longest branch. The `open_loops` and `conditionals` reached. And the
            `waits` for the host: one at each conditional, and at each test of an open-ended loop.
        """
        total = dict.fromkeys(("kernels", "bytes", "open_loops", "conditionals", "waits"), 0.0)

        def add(counts: Mapping[str, float], times: float = 1) -> None:
            for name, count in counts.items():
                total[name] += times * count

        for each in self.computations[computation or self.entry]:
            if each.opcode in CONTROL_FLOW:
                inner = [self.counts(name, turns) for name in self.called_by(each)]
                if each.opcode == "call":
                    add(inner[0])
                elif each.opcode == "conditional":
                    add(max(inner, key=lambda branch: branch["kernels"]))
                    add({"conditionals": 1, "waits": 1})
                elif each.trips is not None:
                    add(inner[1], each.trips)
                else:
                    add(inner[0] | {"waits": 1}, turns(each) + 1)
                    add(inner[1], turns(each))
                    add({"open_loops": 1})
            elif _launches(each):
                add({"kernels": 1, "bytes": self.bytes_written(each)})
        return total


def _launches(instruction: Instruction) -> bool:
    opcode = instruction.opcode
    return opcode not in BOOKKEEPING | CONTROL_FLOW and not opcode.endswith("-done")
