# The processor to build for, and the tools if that is not this machine's. Included by the Makefile; see
# docs/arm64.md.

canonical_arch = $(patsubst amd64,x86_64,$(patsubst aarch64,arm64,$1))
HOST_ARCH := $(call canonical_arch,$(shell uname -m))
override ARCH := $(call canonical_arch,$(or $(ARCH),$(HOST_ARCH)))

ifeq ($(ARCH),x86_64)
GNU_ARCH := x86_64
DEBIAN_ARCH := amd64
BPF_ARCH := x86
FOREIGN_SOURCES := %_arm64.c
else ifeq ($(ARCH),arm64)
GNU_ARCH := aarch64
DEBIAN_ARCH := arm64
BPF_ARCH := arm64
ARCH_FLAGS := -fsigned-char
FOREIGN_SOURCES := %_x86_64.c daemon/runtime/hotspot/% daemon/runtime/v8/%
else
$(error everprof is built for x86_64 or arm64, not for $(ARCH))
endif

TRIPLET := $(GNU_ARCH)-linux-gnu

ifneq ($(ARCH),$(HOST_ARCH))
BUILD ?= build/$(ARCH)
SYSROOT := $(abspath $(BUILD))/sysroot
CROSS_CC ?= $(TRIPLET)-gcc
CC := $(CROSS_CC) --sysroot=$(SYSROOT)
AR := $(TRIPLET)-ar

# These run the program, and take this machine's libraries.
ifneq ($(filter run install manual deb dist image image-root,$(MAKECMDGOALS)),)
$(error make $(MAKECMDGOALS) for $(ARCH) needs a machine of that kind; only the program itself is cross-built)
endif

.DEFAULT_GOAL := all
$(SYSROOT): packaging/packages/build
	packaging/unpack-packages $(DEBIAN_ARCH) $(BUILD)/apt $@ $$(grep -E '^(lib|zlib)' $<)
endif

BPF_ARCH_FLAGS := -D__TARGET_ARCH_$(BPF_ARCH) $(SYSROOT:%=--sysroot=%) -idirafter $(SYSROOT)/usr/include/$(TRIPLET)
