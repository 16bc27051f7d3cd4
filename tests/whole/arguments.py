"""Right and wrong arguments for any tool, from its schema."""

USUAL = {"binary": "sample", "at": "main", "pattern": "90", "edits": [{"op": "note", "text": "x"}]}
# Each leaves a file if bash, radare2 or gdb takes it for commands.
INJECTIONS = [
    "x; touch pwned; !touch pwned `touch pwned` $(touch pwned) | touch pwned\ntouch pwned",
    "main\n!touch pwned\n\"\n!touch pwned\n'; touch pwned; '",
]
CONTROLS = "\x00\x1b[2J\u202e'\"\\%s%n{0}"
HOSTILE = [*INJECTIONS, "../../../../../../../../dev/zero", CONTROLS, ""]
LONG = "Z" * 2_000_000
NUMBERS = [2**31 - 1, 2**63 - 1, 2**64, -1, 1e308]
# These are code by design, so what they say is done.
CODE = {"command", "code", "script", "source", "python"}


def types(schema):
    named = schema.get("type", []) if isinstance(schema, dict) else []
    return {named} if isinstance(named, str) else set(named)


def plausible(name, schema):
    if name in USUAL:
        return USUAL[name]
    if types(schema) and "enum" in schema:
        return schema["enum"][0]
    by_type = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": [], "object": {}}
    return next((value for kind, value in by_type.items() if kind in types(schema)), 1)


def baseline(schema):
    """Every required argument."""
    return {name: plausible(name, schema["properties"][name]) for name in schema.get("required", [])}


def fields(schema, arguments):
    """Each field's path and schema, also within the first item of each list of objects in `arguments`."""
    for name, field in schema.get("properties", {}).items():
        yield (name,), field
        if "array" in types(field) and arguments.get(name) and isinstance(field["items"], dict):
            yield from (((name, *path), inner) for path, inner in fields(field["items"], {}))


def replaced(arguments, path, value):
    name, *inner = path
    return arguments | {name: [replaced(arguments[name][0], inner, value)] if inner else value}


def mistyped(schema):
    """Values that no lenient reading makes right. A field of any type has none."""
    if "object" in types(schema):
        return [7, "x", [1]]
    if "array" in types(schema):
        return [[[{"a": 1}]]] if types(schema["items"]) else []
    if "string" in types(schema):
        return [{"a": [1]}, *["no_such_choice"] * ("enum" in schema)]
    return [{"a": [1]}, "x"] if types(schema) else []


def extremes(name, schema):
    """Huge and hostile values of the right type."""
    texts = [CONTROLS, "", LONG] if name in CODE else [*HOSTILE, LONG]
    if types(schema) and "enum" in schema:
        yield from (CONTROLS, LONG)
    elif "string" in types(schema) or not types(schema):
        yield from texts
    if {"integer", "number"} & types(schema):
        yield from NUMBERS
    if "array" in types(schema):
        item = USUAL["edits"][0] if name == "edits" else plausible(name, schema["items"])
        yield from ([], [item] * 20_000)
        yield from ([text] for text in texts)
    if "object" in types(schema):
        yield from ({text: "1"} for text in texts)
        yield from ({"rax": text} for text in texts)
        yield {f"key{number}": "1" for number in range(20_000)}
