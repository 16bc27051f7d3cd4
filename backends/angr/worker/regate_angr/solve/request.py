"""What Rust sends to `solve`. Bytes are lists of numbers."""

from typing import Literal, TypedDict

from ..protocol import Knowledge, Question


class Place(TypedDict):
    address: int
    # The import that the address stands for.
    stands_for: str | None


class Hook(TypedDict):
    place: Place
    returns: int | None
    python: str | None
    length: int


class Argument(TypedDict):
    kind: Literal["text", "number"]
    # `None` for the unknown.
    value: list[int] | int | None
    bits: int


class Shape(TypedDict):
    """What is known of the input."""

    length: int | None
    max_length: int
    charset: list[int] | None
    prefix: list[int]


class Request(TypedDict):
    find: list[Place]
    avoid: list[Place]
    stdout_contains: list[int] | None
    returns: int | None
    shape: Shape
    # The lists of arguments to try in turn. For a function, none means that its prototype decides.
    attempts: list[list[Argument]]
    file: str | None
    function: Question | None
    # Where to start a program whose own start-up code is best left out.
    main: int | None
    # Functions that are linked in, and may be the C library's.
    linked: list[tuple[int, str]]
    # More of them, which were told by their behaviour.
    recognised: list[tuple[int, str]]
    # Whether much of a linked-in C library will run its own code.
    is_stripped: bool
    # To be run before `main` or `function`.
    constructors: list[int]
    # Slots, each with the function that picks its content.
    indirect: list[tuple[int, int]]
    global_pointer: int | None
    apple: bool
    hooks: list[Hook]
    merge: bool
    solver_seconds: float
    knowledge: Knowledge
