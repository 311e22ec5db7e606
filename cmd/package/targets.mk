# make install, make uninstall and make deb. See Documentation/installing.md.

PREFIX ?= /usr/local
prefix ?= $(PREFIX)
ZSH_COMPLETIONS ?= share/zsh/site-functions
PACKAGES += lowdown dpkg-dev zsh

ROOT = $(DESTDIR)$(prefix)
VERSION := $(shell sed -n 's/.*PTTOOL_VERSION "\(.*\)"/\1/p' synth/pttool.h)
MANUAL_SOURCES := $(wildcard Documentation/pttool*.md)
MANUALS := $(MANUAL_SOURCES:Documentation/%.md=$(BUILD)/package/%.1)
PAGES := $(BUILD)/package/README.md $(wildcard Documentation/*.*)
COMPLETIONS := $(BUILD)/package/completion.bash $(BUILD)/package/completion.zsh

.PHONY: manuals install uninstall deb

manuals: $(MANUALS)

$(BUILD)/package/%.1: Documentation/%.md cmd/package/manual.awk
	@mkdir -p $(@D)
	awk -f cmd/package/manual.awk $< >$@.md
	lowdown -s -Tman --out-no-smarty --parse-no-metadata --parse-no-super -M title=$* -M section=1 \
		-M source='pttool $(VERSION)' -M volume='pttool manual' -M shiftheadinglevelby=-1 -o $@ $@.md

$(BUILD)/package/completion.%: cmd/package/completion.% output/script/fields.def
	@mkdir -p $(@D)
	sed "s/@FIELDS@/$$(sed -n 's/^FIELD_ENTRY.*"\(.*\)".*/\1/p' output/script/fields.def | xargs)/" \
		$< >$@

# Once installed, the README lies among the pages that it links to.
$(BUILD)/package/README.md: README.md
	@mkdir -p $(@D)
	sed 's|](Documentation/|](|g' $< >$@

# The program finds the plugin by its place under the same prefix.
install: all $(MANUALS) $(PAGES) $(COMPLETIONS)
	install -D $(PROGRAM) '$(ROOT)/bin/pttool'
	install -D -m 644 $(PLUGIN) '$(ROOT)/lib/pttool/qemu-plugin.so'
	install -d '$(ROOT)/libexec/pttool'
	ln -sf ../../bin/pttool '$(ROOT)/libexec/pttool/perf'
	install -D -m 644 -t '$(ROOT)/share/man/man1' $(MANUALS)
	install -D -m 644 -t '$(ROOT)/share/doc/pttool' $(PAGES)
	install -D -m 644 $(BUILD)/package/completion.bash \
		'$(ROOT)/share/bash-completion/completions/pttool'
	install -D -m 644 $(BUILD)/package/completion.zsh '$(ROOT)/$(ZSH_COMPLETIONS)/_pttool'

uninstall:
	$(RM) '$(ROOT)/bin/pttool' '$(ROOT)/share/bash-completion/completions/pttool' \
		'$(ROOT)/$(ZSH_COMPLETIONS)/_pttool' \
		$(foreach page,$(notdir $(MANUALS)),'$(ROOT)/share/man/man1/$(page)')
	$(RM) -r '$(ROOT)/lib/pttool' '$(ROOT)/libexec/pttool' '$(ROOT)/share/doc/pttool'

deb:
	$(RM) -r build/deb/root
	$(MAKE) BUILD=build/deb PROGRAM=build/deb/pttool DESTDIR=build/deb/root prefix=/usr \
		ZSH_COMPLETIONS=share/zsh/vendor-completions $(DEBIAN_FLAGS) install
	cmd/package/deb.sh build/deb/root $(VERSION) build
DEBIAN_FLAGS = $(foreach flags,CFLAGS CPPFLAGS LDFLAGS,$(flags)="$$(DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --get $(flags))")
