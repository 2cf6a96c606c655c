# Cross-builds for arm64 and tests that in a QEMU guest; see docs/arm64.md. Included by tests.mk.

ARM64_BUILD := $(BUILD)/arm64

.PHONY: test-arm64
test-arm64:
	@packaging/install-packages build test cross-arm64 arm64-guest
	@$(MAKE) --no-print-directory -j$(JOBS) ARCH=arm64 BUILD=$(ARM64_BUILD) all
	@$(PYTEST) tests/arm64 $(ARGS)
