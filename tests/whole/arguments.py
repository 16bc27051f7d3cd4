"""Plausible arguments for any tool, from its schema."""

USUAL = {
    "binary": "sample",
    "at": "main",
    "timeout": 2,
    "pattern": "90",
    "edits": [{"op": "note", "text": "x"}],
}


def types(schema):
    named = schema.get("type", [])
    return [named] if isinstance(named, str) else named


def plausible(name, schema):
    if name in USUAL:
        return USUAL[name]
    if "enum" in schema:
        return schema["enum"][0]
    by_type = {"integer": 1, "number": 1, "boolean": False, "array": [], "object": {}}
    return by_type.get(next(iter(types(schema)), None), "x")


def baseline(schema):
    wanted = {*schema.get("required", []), *USUAL}
    return {name: plausible(name, field) for name, field in schema["properties"].items() if name in wanted}
