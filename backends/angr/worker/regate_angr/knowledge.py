"""Gives angr the notebook's names, comments, types and prototypes."""

from typing import Any

import angr
from angr import calling_conventions, sim_type
from angr.knowledge_plugins.functions.function import PrototypeSource
from angr.sim_variable import SimMemoryVariable

from .protocol import Json, Knowledge

INTEGERS = {
    "char": sim_type.SimTypeChar,
    "short": sim_type.SimTypeShort,
    "int": sim_type.SimTypeInt,
    "long": sim_type.SimTypeLong,
    "long long": sim_type.SimTypeLongLong,
}
CONVENTIONS = {
    ("X86", "stdcall"): calling_conventions.SimCCStdcall,
    ("X86", "fastcall"): calling_conventions.SimCCMicrosoftFastcall,
    ("X86", "thiscall"): calling_conventions.SimCCMicrosoftThiscall,
    ("AMD64", "ms_abi"): calling_conventions.SimCCMicrosoftAMD64,
    ("AMD64", "sysv_abi"): calling_conventions.SimCCSystemVAMD64,
}


class Types:
    """Builds angr's types from regate's."""

    def __init__(self, arch: Any, definitions: list[Json], keeps_opaque: bool = True) -> None:
        self.arch, self.keeps_opaque = arch, keeps_opaque
        self.named: dict[str, Any] = {}
        for definition in definitions:
            name = definition["name"]
            if definition["kind"] == "typedef":
                self.named[name] = self.build(definition["type"])
            elif definition["kind"] == "enum":
                members = {value["name"]: value["value"] for value in definition["values"]}
                enum = sim_type.SimTypeEnum(members, self.scalar(definition["base"]), name.split()[-1])
                self.named[name] = enum.with_arch(arch)
            elif definition["kind"] == "record":
                self.fill(self.record(name), definition)

    def build(self, ctype: Json) -> Any:
        match ctype["kind"]:
            case "scalar":
                built = self.scalar(ctype)
            case "named" if self.keeps_opaque or ctype["name"] in self.named:
                return self.record(ctype["name"])
            case "pointer":
                built = sim_type.SimTypePointer(self.build(ctype["to"]))
            case "array":
                built = sim_type.SimTypeArray(self.build(ctype["of"]), ctype["count"] or 0)
            case "function":
                return self.signature(ctype)
            case _:
                built = sim_type.SimTypeBottom(label="void")
        return built.with_arch(self.arch)

    def signature(self, signature: Json) -> Any:
        parameters = signature["parameters"]
        return sim_type.SimTypeFunction(
            [self.build(parameter["type"]) for parameter in parameters],
            self.build(signature["returns"]),
            arg_names=[parameter["name"] or f"a{index}" for index, parameter in enumerate(parameters)],
            variadic=signature["variadic"],
        ).with_arch(self.arch)

    def scalar(self, scalar: Json) -> Any:
        bits, signed = scalar["size"] * 8, scalar["class"] in ("signed", "char")
        if scalar["class"] == "float" and bits <= 64:
            return sim_type.SimTypeFloat() if bits == 32 else sim_type.SimTypeDouble()
        plain = scalar["name"].removeprefix("unsigned ").removeprefix("signed ")
        for integer in filter(None, [INTEGERS.get(plain), *INTEGERS.values()]):
            if integer().with_arch(self.arch).size == bits:
                return integer(signed=signed)
        return sim_type.SimTypeNum(bits, signed, label=scalar["name"])

    def record(self, name: str) -> Any:
        """The type of this name. A struct or union is empty until its definition comes."""
        if name not in self.named:
            keyword, _, tag = name.rpartition(" ")
            empty = (
                sim_type.SimUnion({}, tag) if keyword == "union" else sim_type.SimStruct({}, tag, pack=True)
            )
            self.named[name] = empty.with_arch(self.arch)
        return self.named[name]

    def fill(self, record: Any, definition: Json) -> None:
        """Packs the fields and spells out the padding, so that offsets are the notebook's, not angr's."""
        fields = record.members if definition["union"] else record.fields
        end = 0

        def pad(offset: int) -> None:
            if offset > end and not definition["union"]:
                padding = sim_type.SimTypeArray(sim_type.SimTypeChar(), offset - end)
                fields[f"padding_{end:x}"] = padding.with_arch(self.arch)

        # angr has no bit-fields, so their bytes count as padding.
        for index, field in enumerate(field for field in definition["fields"] if field["bits"] is None):
            pad(field["offset"])
            fields[field["name"] or f"anonymous_{index}"] = self.build(field["type"])
            end = field["offset"] + field["size"]
        pad(definition["layout"]["size"])


def convention(project: angr.Project, name: str | None) -> Any:
    default = angr.default_cc(project.arch.name, platform=project.simos.name)
    return CONVENTIONS.get((project.arch.name, name or ""), default)(project.arch)


def declare(project: angr.Project, function: Any, signature: Json, types: Types) -> None:
    function.calling_convention = convention(project, signature["convention"])
    function.prototype = types.signature(signature)
    function.prototype_source = PrototypeSource.USER
    function.ran_cca = True


def apply(project: angr.Project, knowledge: Knowledge) -> Types:
    """Call it after control flow is recovered, which makes functions anew."""
    kb = project.kb
    types = Types(project.arch, knowledge["definitions"])
    for name, ctype in types.named.items():
        if isinstance(ctype, sim_type.SimStruct):
            kb.types[name.split()[-1]] = sim_type.TypeRef(name.split()[-1], ctype).with_arch(project.arch)
    for address, name in knowledge["names"]:
        kb.labels[address] = name
        if function := kb.functions.function(address):
            function.name = name
            function.is_default_name = False
    for address, text in knowledge["comments"]:
        kb.comments[address] = text
    for address, signature in knowledge["prototypes"]:
        if function := kb.functions.function(address):
            declare(project, function, signature, types)
    variables = kb.dec_variables.get_global_manager("pseudocode")
    for address, declared in knowledge["data"]:
        ctype = types.build(declared)
        name = kb.labels.get(address, f"g_{address:x}")
        variable = SimMemoryVariable(
            address, (ctype.size or 8) // 8, variables.next_variable_ident("global"), name
        )
        variable.renamed = True
        variables.set_variable("global", address, variable)
        variables.set_variable_type(variable, ctype, mark_manual=True)
    return types
