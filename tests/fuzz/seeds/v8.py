"""V8's exported constants, and a heap with a function that is interpreted and compiled in every tier."""

from fuzz.seeds.scene import CODE, RBP, RIP, STACK, Memory, elf, pack, parts, thread, words

TWO_BYTE, ONE_BYTE, CONS, SLICED, THIN = 32, 40, 41, 43, 45
SHARED, SCOPE, SCRIPT, BYTECODE, CODE_OBJECT, STREAM, BYTES, OTHER = range(200, 208)
REGEXP, BASELINE, MAGLEV, TURBOFAN = 3, 11, 12, 13

CONSTANTS = {
    "TaggedSize": 8,
    "FirstNonstringType": 128,
    "CodeKindFieldMask": 15,
    "CodeKindBaseline": BASELINE,
    "scopeinfo_idx_ncontextlocals": 2,
    "scopeinfo_idx_first_vars": 3,
    "DeoptimizationDataLiteralArrayIndex": 0,
    "DeoptimizationDataSharedFunctionInfoIndex": 1,
    "DeoptimizationDataInliningPositionsIndex": 2,
    "class_Map__instance_type__uint16_t": 12,
    "class_FixedArrayBase__length__SMI": 8,
    "class_String__length__int32_t": 12,
    "class_SeqOneByteString__chars__char": 16,
    "class_ConsString__first__String": 16,
    "class_ConsString__second__String": 24,
    "class_SlicedString__parent__String": 16,
    "class_SlicedString__offset__SMI": 24,
    "class_ThinString__actual__String": 16,
    "class_ExternalString__resource__Object": 16,
    "class_JSFunction__shared__SharedFunctionInfo": 8,
    "class_SharedFunctionInfo__name_or_scope_info__Object": 16,
    "class_SharedFunctionInfo__script__HeapObject": 24,
    "class_SharedFunctionInfo__flags__int": 32,
    "class_Script__source__Object": 8,
    "class_Script__name__Object": 16,
    "class_Script__line_ends__Object": 32,
    "class_BytecodeArray__data__uintptr_t": 32,
    "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE": SHARED,
    "type_ScopeInfo__SCOPE_INFO_TYPE": SCOPE,
    "type_Script__SCRIPT_TYPE": SCRIPT,
    "type_BytecodeArray__BYTECODE_ARRAY_TYPE": BYTECODE,
    "type_Code__CODE_TYPE": CODE_OBJECT,
    "type_InstructionStream__INSTRUCTION_STREAM_TYPE": STREAM,
    "type_ByteArray__BYTE_ARRAY_TYPE": BYTES,
    "HeapObjectTag": 1,
}
INSTRUCTIONS = bytes.fromhex("55 4889e5 56 57 50 0f840a000000 e800000000 4889ec 5d c3 e800000000").ljust(
    32, b"\xcc"
)
RETURNS_AT = 18


def smi(number):
    return number << 32


class Heap(Memory):
    def object(self, kind, *fields, then=b""):
        own_map = self.add(words(self.address + 1, smi(kind)), 16) + 1
        return self.add(words(own_map, *fields) + then, 16) + 1

    def sequence(self, kind, content):
        return self.object(kind, smi(len(content)), then=content)

    def code(self, kind, data, positions):
        """Returns the start of its instructions."""
        exits = bytes([17 << 2 | 3, 23]) + pack("I", 3) + bytes([18 << 2 | 3, 0]) + pack("I", -1)
        safepoints = pack("I", 0, 1, 0x111, 0) + bytes([RETURNS_AT, 1, 24, 0])
        stream = self.object(STREAM, 0, self.sequence(BYTES, exits[::-1]), 0, then=INSTRUCTIONS + safepoints)
        sizes = smi(len(safepoints)) | len(INSTRUCTIONS)
        self.put(
            stream + 7, words(self.object(CODE_OBJECT, data, positions, 0, stream, stream + 31, kind, sizes))
        )
        return stream + 31


def node():
    image = Memory(CODE)
    image.add(INSTRUCTIONS)
    values = {f"v8dbg_{name}": value for name, value in CONSTANTS.items()}
    values |= {"_ZN2v88internal7Version6major_E": 13, "_ZN2v88internal7Version6minor_E": 6}
    return elf(image, {name: (image.add(pack("I", value), 4), 4) for name, value in values.items()})


def scenes():
    for kind in None, REGEXP, BASELINE, MAGLEV, TURBOFAN:
        heap = Heap()
        heap.add(words(heap.address + 1, 0))
        piece = heap.object(SLICED, smi(5), heap.sequence(ONE_BYTE, b"..a\r\nb\n.."), smi(2))
        source = heap.object(
            CONS, smi(8), piece, heap.object(TWO_BYTE, smi(3), then="\u2028😀".encode("utf-16-le"))
        )
        script = heap.object(SCRIPT, source, heap.sequence(ONE_BYTE, b"file:///a%20b.js"), 0, 0, smi(7))
        name = heap.object(THIN, smi(5), heap.sequence(ONE_BYTE, b"outer"))
        positions = heap.sequence(BYTES, bytes([2, 4, 9 << 1, 0x80 | 8, 0x80, 0x80, 0x80, 0x10]))
        bytecode = heap.object(BYTECODE, smi(4), 0, positions, then=bytes([11, 0, 14, 14]))
        outer = heap.object(SHARED, bytecode, name, script, smi(1))
        scope = heap.object(SCOPE, smi(1 << 12), 0, 0, heap.sequence(ONE_BYTE, b"inner"), 0, smi(5))
        literals = heap.object(OTHER, smi(1), heap.object(SHARED, 0, scope, script, smi(2)))
        data = heap.object(OTHER, smi(3), literals, outer, heap.sequence(BYTES, words(8, 0)))
        function = heap.object(OTHER, outer)
        if kind == BASELINE:
            start = heap.code(kind, bytecode, heap.sequence(BYTES, bytes([7, 6, 5, 5])))
        else:
            start = (
                heap.code(kind, data, heap.sequence(BYTES, b"") if kind == MAGLEV else positions)
                if kind
                else CODE
            )
        slots = smi(33), bytecode, 1, function, script
        stack = words(*slots, STACK + 96, start + RETURNS_AT, *slots, 0, 0)
        sampled = (
            words(STACK + 40, outer) + pack("I", 7, 1) + words(positions, start + 7) + INSTRUCTIONS[7:15]
        )
        yield parts(node(), thread({RIP: start + 7, RBP: STACK + 40}, stack), heap.bytes, sampled)
