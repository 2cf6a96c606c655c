# Cross-builds for arm64 and tests that in a QEMU guest; see docs/arm64.md. Included by tests.mk.

ARM64_BUILD := $(BUILD)/arm64

# Without the rest of the unit tests' support, which is for x86-64.
$(BUILD)/step_check: $(BUILD)/tests/tools/step_check.o $(BUILD)/tests/unit/unwind/address_space.o $(BUILD)/libeverprof.a
	@$(LINK) -o $@ $^ $(LIBRARIES)

.PHONY: test-arm64
test-arm64:
	@packaging/install-packages build test cross-arm64 arm64-guest
	@$(MAKE) --no-print-directory -j$(JOBS) ARCH=arm64 BUILD=$(ARM64_BUILD) all $(ARM64_BUILD)/step_check
	@$(PYTEST) tests/arm64 $(ARGS)
