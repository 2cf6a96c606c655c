# Installing and packaging. Included by the Makefile; see docs/install.md.

BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),/etc,$(PREFIX)/etc)
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
CONFIG_FILE = $(SYSCONFDIR)/everprof/everprof.yaml

VERSION := $(shell sed -n 's/^.define EVERPROF_VERSION "\(.*\)"/\1/p' daemon/cli/commands.h)
# Every packaged file bears this time, so that the same sources and libraries give the same bytes.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || stat -c %Y Makefile)
PACKAGING = SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) VERSION=$(VERSION) DEBIAN_ARCH=$(DEBIAN_ARCH) TRIPLET=$(TRIPLET) LC_ALL=C

OUT ?= $(BUILD)
IMAGE_NAME ?= localhost/everprof:$(VERSION)
IMAGE := $(OUT)/everprof-$(VERSION)-image.tar
TARBALL := $(OUT)/everprof-$(VERSION)-linux-$(GNU_ARCH).tar.gz
DEB_VERSION ?= $(VERSION)
DEB_MAINTAINER ?= everprof maintainers <everprof@example.org>

.PHONY: manual install uninstall deb dist image image-root

# The man page and the completions, laid out as below share/.
MAN_PAGE := man/man1/everprof.1
BASH_COMPLETION := bash-completion/completions/everprof
FISH_COMPLETION := fish/vendor_completions.d/everprof.fish
ZSH_COMPLETION := zsh/site-functions/_everprof
HELP_FILES := $(MAN_PAGE) $(BASH_COMPLETION) $(FISH_COMPLETION) $(ZSH_COMPLETION)
MANUAL := $(wildcard README.md docs/*.md)
SHARED := $(HELP_FILES) $(MANUAL:%=doc/everprof/%)

$(BUILD)/share/$(MAN_PAGE): FORMAT := man
$(BUILD)/share/$(BASH_COMPLETION): FORMAT := bash
$(BUILD)/share/$(FISH_COMPLETION): FORMAT := fish
$(BUILD)/share/$(ZSH_COMPLETION): FORMAT := zsh
$(HELP_FILES:%=$(BUILD)/share/%): $(BUILD)/everprof $(wildcard packaging/manual/*)
	@mkdir -p $(@D)
	@$(PACKAGING) packaging/manual/generate $< $(FORMAT) >$@

$(BUILD)/share/doc/everprof/%: %
	@install -D -m 644 $< $@

manual: $(SHARED:%=$(BUILD)/share/%)

# A configuration that is there already is kept.
install: all manual
	install -D -m 755 $(BUILD)/everprof '$(DESTDIR)$(BINDIR)/everprof'
	@for file in $(SHARED); do \
		install -D -m 644 $(BUILD)/share/$$file '$(DESTDIR)$(DATADIR)'/$$file || exit; done
	sed 's|@BINDIR@|$(BINDIR)|; s|@CONFIG@|$(CONFIG_FILE)|' packaging/systemd/everprof.service.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(UNITDIR)/everprof.service'
	install -D -m 644 packaging/systemd/everprof.sysusers '$(DESTDIR)$(SYSUSERSDIR)/everprof.conf'
	test -e '$(DESTDIR)$(CONFIG_FILE)' || install -D -m 644 packaging/everprof.yaml '$(DESTDIR)$(CONFIG_FILE)'

# The configuration and the store stay.
uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/everprof' '$(DESTDIR)$(UNITDIR)/everprof.service' \
		'$(DESTDIR)$(SYSUSERSDIR)/everprof.conf' $(HELP_FILES:%='$(DESTDIR)$(DATADIR)/%')
	rm -rf '$(DESTDIR)$(DATADIR)/doc/everprof'

deb:
	@packaging/install-packages build deb
	@$(MAKE) --silent -j$(JOBS) all manual
	@$(PACKAGING) packaging/debian/make-deb $(BUILD) $(DEB_VERSION) '$(DEB_MAINTAINER)' $(OUT)
	@echo "$(OUT)/everprof_$(DEB_VERSION)_$(DEBIAN_ARCH).deb"

DIST_SOURCES := $(wildcard packaging/dist/*.c)

$(BUILD)/dist/launcher: $(BUILD)/packaging/dist/launcher.o
	@mkdir -p $(@D)
	@$(LINK) -static-pie -o $@ $<

$(BUILD)/dist/everprof: $(MAIN) $(BUILD)/packaging/dist/foreign_host.o $(BUILD)/libeverprof.a
	@mkdir -p $(@D)
	@$(LINK) -Wl,--wrap=curl_easy_init -o $@ $^ $(LIBRARIES)

dist:
	@packaging/install-packages build
	@$(MAKE) --silent -j$(JOBS) $(BUILD)/dist/launcher $(BUILD)/dist/everprof manual
	@$(PACKAGING) packaging/dist/make-tarball $(BUILD)/dist/launcher $(BUILD)/dist/everprof $(BUILD)/share \
		$(TARBALL)
	@echo "$(TARBALL)"

image-root:
	@packaging/install-packages build
	@$(MAKE) --silent -j$(JOBS) all
	@$(PACKAGING) packaging/image/make-root $(BUILD)/everprof $(OUT)/image/root

image: image-root
	@$(PACKAGING) packaging/image/make-archive $(OUT)/image/root $(IMAGE_NAME) $(IMAGE)
	@echo "$(IMAGE) holds $(IMAGE_NAME)"

-include $(DIST_SOURCES:%.c=$(BUILD)/%.d)
