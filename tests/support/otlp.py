"""Reads OTLP profiles without any of the product's code, and insists on the schema's rules."""

from collections import Counter

from support.pprof import Message
from support.shipments import Series

TABLES = "mapping", "location", "function", "link", "string", "attribute", "stack"

# By field number: the name in OTLP's JSON, and a message or a type. A list marks what is repeated.
VALUE = {1: ("stringValue", str), 3: ("intValue", int)}
KEY_VALUE = {1: ("key", str), 2: ("value", VALUE)}
VALUE_TYPE = {1: ("typeStrindex", int), 2: ("unitStrindex", int)}
SAMPLE = {1: ("stackIndex", int), 2: ("attributeIndices", [int]), 4: ("values", [int])}
PROFILE = {
    1: ("sampleType", VALUE_TYPE),
    2: ("samples", [SAMPLE]),
    3: ("timeUnixNano", bytes),
    4: ("durationNano", int),
    5: ("periodType", VALUE_TYPE),
    6: ("period", int),
}
SCOPE = {1: ("scope", {1: ("name", str), 3: ("attributes", [KEY_VALUE])}), 2: ("profiles", [PROFILE])}
RESOURCE = {1: ("resource", {1: ("attributes", [KEY_VALUE])}), 2: ("scopeProfiles", [SCOPE])}
MAPPING = {
    1: ("memoryStart", int),
    2: ("memoryLimit", int),
    3: ("fileOffset", int),
    4: ("filenameStrindex", int),
    5: ("attributeIndices", [int]),
}
LINE = {1: ("functionIndex", int), 2: ("line", int), 3: ("column", int)}
LOCATION = {
    1: ("mappingIndex", int),
    2: ("address", int),
    3: ("lines", [LINE]),
    4: ("attributeIndices", [int]),
}
FUNCTION = {
    1: ("nameStrindex", int),
    2: ("systemNameStrindex", int),
    3: ("filenameStrindex", int),
    4: ("startLine", int),
}
DICTIONARY = {
    1: ("mappingTable", [MAPPING]),
    2: ("locationTable", [LOCATION]),
    3: ("functionTable", [FUNCTION]),
    4: ("linkTable", [{}]),
    5: ("stringTable", [str]),
    6: ("attributeTable", [{1: ("keyStrindex", int), 2: ("value", VALUE), 3: ("unitStrindex", int)}]),
    7: ("stackTable", [{1: ("locationIndices", [int])}]),
}
REQUEST = {1: ("resourceProfiles", [RESOURCE]), 2: ("dictionary", DICTIONARY)}


def decode(data, schema=REQUEST):
    """From protobuf to the shape of OTLP's JSON."""
    if not isinstance(schema, dict):
        return {str: bytes.decode, int: int, bytes: lambda raw: int.from_bytes(raw, "little")}[schema](data)
    message, fields = Message(data), {}
    for number, items in message.fields.items():
        name, kind = schema[number]
        if isinstance(kind, list):
            fields[name] = message.numbers(number) if kind == [int] else [decode(i, *kind) for i in items]
        else:
            fields[name] = decode(items[-1], kind)
    return fields


class Request:
    def __init__(self, fields):
        self.resources = fields["resourceProfiles"]
        self.tables = {name: fields["dictionary"][f"{name}Table"] for name in TABLES}
        for name, table in self.tables.items():
            assert not table[0] or not any(table[0].values()), f"the first {name} must be empty"
            assert len(set(map(repr, table))) == len(table), f"a {name} is there twice"

    def entry(self, table, record, field):
        return self.tables[table][record.get(field, 0)]

    def text(self, record, field):
        """It is either in place or in the table."""
        return record.get(field) or self.entry("string", record, f"{field}Strindex")

    def value(self, value):
        return int(value["intValue"]) if "intValue" in value else self.text(value, "stringValue")

    def by_key(self, pairs):
        found = {self.text(pair, "key"): self.value(pair["value"]) for pair in pairs}
        assert len(found) == len(pairs), "the keys of attributes must differ"
        return found

    def attributes(self, record):
        return self.by_key([self.tables["attribute"][index] for index in record.get("attributeIndices", [])])

    def names(self, location):
        functions = [self.entry("function", line, "functionIndex") for line in location.get("lines", [])]
        return [self.entry("string", function, "nameStrindex") for function in functions] or [""]

    def stack(self, sample):
        indices = self.entry("stack", sample, "stackIndex").get("locationIndices", [])
        return tuple(name for index in indices for name in self.names(self.tables["location"][index]))

    def profiles(self):
        """Each with the attributes of its resource and scope."""
        for resource in self.resources:
            for scope in resource["scopeProfiles"]:
                labels = self.by_key(resource["resource"]["attributes"] + scope["scope"]["attributes"])
                yield from ((labels, profile) for profile in scope["profiles"])

    def series(self):
        """One for each sample, with its attributes among the labels."""
        for labels, profile in self.profiles():
            assert profile["samples"] and profile["periodType"] and int(profile["timeUnixNano"])
            column = self.entry("string", profile["sampleType"], "typeStrindex")
            for sample in profile["samples"]:
                (value,) = sample["values"]
                yield Series(
                    labels | self.attributes(sample), column, Counter({self.stack(sample): int(value)})
                )
