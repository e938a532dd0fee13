TESTS += test-js
TEST_BUILDS += wasm
LINTS += lint-js

JS := bindings/js
WASM_TARGET := wasm32-unknown-unknown
NODE_MODULES := $(JS)/node_modules/.package-lock.json

.PHONY: wasm

# All that `npm pack` needs.
wasm: $(JS)/generated/module.cjs $(JS)/generated/index.cjs $(JS)/LICENSE

$(JS)/redlock.wasm: Cargo.toml Cargo.lock build.rs scripts/wasm.sh $(wildcard src/*.rs) $(shell find src/facade src/rules src/routing src/wasm -type f)
	@test -d "$$(rustc --print target-libdir --target $(WASM_TARGET))" || { \
		echo "Rust's $(WASM_TARGET) target is missing; installing it with rustup"; \
		rustup target add $(WASM_TARGET); }
	scripts/wasm.sh wasm
	install -m 644 target/$(WASM_TARGET)/wasm/redlock.wasm $@

# As source text, the module goes wherever a bundler takes the code.
$(JS)/generated/module.cjs: $(JS)/redlock.wasm
	mkdir -p $(@D)
	node -p '`module.exports = "$${fs.readFileSync("$<", "base64")}";`' >$@

# For `require`. It shares the files that are CommonJS already with the ES modules.
$(JS)/generated/index.cjs: $(wildcard $(JS)/src/*.js) $(NODE_MODULES) $(JS)/generated/module.cjs
	cd $(JS) && node_modules/.bin/esbuild src/index.js --bundle --platform=node --log-level=warning \
		--external:./src/errors.cjs --external:./generated/module.cjs --outfile=generated/index.cjs

$(JS)/LICENSE: LICENSE
	cp $< $@

$(NODE_MODULES): $(JS)/package.json $(JS)/package-lock.json
	cd $(JS) && npm ci --no-audit --no-fund

build/js/contender: $(JS)/test/contender.c | stage
	mkdir -p $(@D)
	$(CC) -Wall -Wextra -Werror -o $@ $< $$(pkg-config --cflags --libs redlock) -Wl,-rpath,"$(STAGE)/lib"

test-js: wasm $(NODE_MODULES) build/js/contender
	cd $(JS) && node --test --test-concurrency=2 --test-timeout=400000 --test-reporter=spec test/*.test.js

lint-js: wasm $(NODE_MODULES)
	$(JS)/node_modules/.bin/eslint --config $(JS)/eslint.config.js --max-warnings 0 $(JS) benches/js
	$(JS)/node_modules/.bin/tsc -p $(JS)
