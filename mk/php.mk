TESTS += test-php
TEST_BUILDS += yii
LINTS += lint-php
TEST_PACKAGES += composer git php-cli php-fpm php-mbstring php-redis php-sqlite3 phpunit

.PHONY: yii

# The folders that the environment names, or else what `make yii` installed.
yii_folder = $(or $($(1)),$(realpath build/php/vendor/yiisoft/$(2)))
export YII2_PATH := $(call yii_folder,YII2_PATH,yii2)
export YII2_REDIS_PATH := $(call yii_folder,YII2_REDIS_PATH,yii2-redis)
export YII3_MUTEX_PATH := $(call yii_folder,YII3_MUTEX_PATH,mutex)
HAVE_YII = $(and $(YII2_PATH),$(YII2_REDIS_PATH),$(YII3_MUTEX_PATH))

yii:
ifeq ($(HAVE_YII),)
	@echo "setup: installing Yii with Composer in build/php"
	@install -D -m 644 bindings/php/tests/composer.json build/php/composer.json
	@composer update --quiet --no-interaction --no-plugins --working-dir build/php >build/php/composer.log 2>&1 || \
		echo "setup: that failed (see build/php/composer.log), so the tests that need Yii will be skipped"
endif

test-php: stage
	cd bindings/php && phpunit

lint-php: yii
	cd bindings/php && phpcs -q
	@rm -rf build/php/types && mkdir -p build/php/types
	php bindings/php/types.php >build/php/types/Abi.php
ifeq ($(HAVE_YII),)
	@echo "SKIPPED: type-checking the Yii adapters, which needs Yii"
	cd bindings/php && mago analyze src/*.php src/Internal autoload.php preload.php
else
	cp -r "$(YII2_PATH)" build/php/types/yii2
	cp -r "$(YII2_REDIS_PATH)/src" build/php/types/yii2-redis
	cp -r "$(YII3_MUTEX_PATH)/src" build/php/types/mutex
	cd bindings/php && mago analyze
endif
