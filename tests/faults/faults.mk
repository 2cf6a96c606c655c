# The full sweeps of faults, and the soak. See docs/faults.md.

.PHONY: test-faults test-faults-sanitize soak
test-faults:
	@packaging/install-packages build test
	@$(MAKE) --no-print-directory -j$(JOBS) all $(BUILD)/tests/tools/store_fill
	@EVERPROF_FAULTS=full $(PYTEST) --numprocesses $(TEST_JOBS) -rP tests/faults $(ARGS)

test-faults-sanitize:
	@$(MAKE) --no-print-directory $(SANITIZED) test-faults

soak:
	@packaging/install-packages build test
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@EVERPROF_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -B -m soak $(ARGS)
