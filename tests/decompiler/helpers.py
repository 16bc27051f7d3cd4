def code(gateway, binary, at, **more):
    return gateway.json("native__decompile", binary=binary, at=at, **more)["functions"][0]["code"]


def annotate(gateway, binary, *edits):
    gateway.text("native__annotate", binary=binary, edits=edits)
