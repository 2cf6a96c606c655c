# Installing and packaging. Included by the Makefile; see docs/install.md.

VERSION := $(shell sed -n 's/^.define EVERPROF_VERSION "\(.*\)"/\1/p' daemon/cli/commands.h)
# Every packaged file bears this time, so that the same sources and libraries give the same bytes.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || stat -c %Y Makefile)
PACKAGING = SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) VERSION=$(VERSION) LC_ALL=C

IMAGE_NAME ?= localhost/everprof:$(VERSION)
IMAGE := $(BUILD)/everprof-$(VERSION)-image.tar

.PHONY: install image image-root

install: all
	install -D -m 755 $(BUILD)/everprof $(DESTDIR)$(PREFIX)/bin/everprof

image-root:
	@packaging/install-packages build
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@$(PACKAGING) packaging/image/make-root $(BUILD)/everprof $(BUILD)/image/root

image: image-root
	@$(PACKAGING) packaging/image/make-archive $(BUILD)/image/root $(IMAGE_NAME) $(IMAGE)
	@echo "$(IMAGE) holds $(IMAGE_NAME)"
