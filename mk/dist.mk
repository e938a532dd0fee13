LINTS += lint-apple

OLDEST_GLIBC := 2.17
ARCHITECTURES := x86_64 aarch64
DEBIAN_x86_64 := amd64
DEBIAN_aarch64 := arm64
PLATFORMS := $(foreach libc,gnu musl,$(ARCHITECTURES:%=%-$(libc)))
WHEEL_gnu := manylinux_$(subst .,_,$(OLDEST_GLIBC))
WHEEL_musl := musllinux_1_2
APPLE := aarch64-apple-darwin
DIST_PACKAGES := binutils-aarch64-linux-gnu binutils-x86-64-linux-gnu zip
DIST_TEST_PACKAGES := composer php-cli php-zip qemu-user unzip

.PHONY: dist dist-all deb composer-zip npm-tarball test-packages $(PLATFORMS:%=dist-%)

rust_target = $(subst -,-unknown-linux-,$(1))
out_of = $(OUT)-$(call rust_target,$(1))
TARBALL = libredlock-$(VERSION)-$(SYSTEM)-$(or $(subst -unknown-linux,,$(TARGET)),$(MACHINE))
AS_ROOT := $(if $(filter macos,$(SYSTEM)),--uid 0 --gid 0,--owner=0 --group=0)

dist: all
	@rm -rf build/$(TARBALL)
	@$(INSTALL) movable build/$(TARBALL)
	@mkdir -p dist
	tar -czf dist/$(TARBALL).tar.gz $(AS_ROOT) -C build $(TARBALL)

dist-all:
	@[ $(SYSTEM) = linux ] || { echo "make dist-all needs Linux. make dist packs for this machine." >&2; exit 1; }
	@scripts/setup.sh $(BASICS) $(DIST_PACKAGES) $(call rust_target,$(PLATFORMS)) zig node wasm32
	@rm -rf dist
	@$(MAKE) composer-zip npm-tarball
	cd dist && sha256sum -- * >SHA256SUMS

# This machine's command writes the completions for all, so it comes first.
$(filter-out dist-$(MACHINE)-gnu,$(PLATFORMS:%=dist-%)): dist-$(MACHINE)-gnu
$(PLATFORMS:%=dist-%): dist-%:
	@$(MAKE) dist wheel $(if $(filter %-gnu,$*),deb) TARGET=$(call rust_target,$*) \
		WHEEL_PLATFORM=$(WHEEL_$(lastword $(subst -, ,$*)))_$(firstword $(subst -, ,$*)) \
		COMPLETER=$(call out_of,$(MACHINE)-gnu)/redlock

deb: all
	@rm -rf $(OUT)/deb
	@$(INSTALL) system /usr $(OUT)/deb >/dev/null
	scripts/pack-deb.sh $(OUT)/deb $(DEBIAN_$(firstword $(subst -, ,$(TARGET)))) $(OLDEST_GLIBC)

composer-zip: $(PLATFORMS:%=dist-%)
	scripts/pack-composer.sh $(foreach platform,$(PLATFORMS),$(platform) $(call out_of,$(platform))/$(SONAME))

npm-tarball: wasm
	@mkdir -p dist
	cd $(JS) && npm pack --loglevel=warn --pack-destination "$(CURDIR)/dist"

# It tests what dist/ holds, and builds nothing.
test-packages:
	@[ -f dist/SHA256SUMS ] || { echo "Run make dist-all first." >&2; exit 1; }
	@scripts/setup.sh $(BASICS) $(DIST_PACKAGES) $(DIST_TEST_PACKAGES) zig node
	@$(MAKE) $(ARCHITECTURES:%=build/roots/%) build/python/cffi/ready
	@scripts/with-redis.sh tests/packages/run.sh $(OLDEST_GLIBC) $(ARCHITECTURES)

build/roots/%:
	tests/packages/make-root.sh $@ $(DEBIAN_$*) musl $(if $(filter $(MACHINE),$*),,php-cli python3-cffi-backend)

# Nothing is linked, so ring's C and assembly are skipped, which would need Apple's SDK.
lint-apple:
	@scripts/setup.sh $(APPLE)
	TARGET_CC=true TARGET_AR=true SDKROOT=/ cargo clippy --locked --features cli --target $(APPLE) -- -D warnings
