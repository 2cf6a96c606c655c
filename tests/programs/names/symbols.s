# Symbols of every awkward kind. It assembles as 64-bit and as 32-bit x86.
	.macro function name, bytes
	.type \name, @function
\name:	.fill \bytes, 1, 0x90
	.size \name, \bytes
	.endm

	.text
	.globl sized, __internal_name, versioned_impl, exported_label, resolved
	.weak public_name

	function sized, 16
	.fill 16, 1, 0xcc	# belongs to nothing

	.type __internal_name, @function
	.type public_name, @function
__internal_name:
public_name:
	function a_local, 16
	.size __internal_name, 16
	.size public_name, 16

	function versioned_impl, 16
	.symver versioned_impl, versioned@@V1, remove

	.type around, @function
around:	.fill 8, 1, 0x90
label_within:
	.fill 8, 1, 0x90
	function nested, 8
	.fill 8, 1, 0x90
	.size around, 32

exported_label:
	.fill 16, 1, 0x90
	function after_label, 16
	.fill 16, 1, 0xcc

	.type "List(@Vector(4,u8)).add", @function
"List(@Vector(4,u8)).add":
	.fill 16, 1, 0x90
	.size "List(@Vector(4,u8)).add", 16

	.section .note.GNU-stack, "", @progbits
