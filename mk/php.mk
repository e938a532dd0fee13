TESTS += test-php
TEST_BUILDS += yii symfony-tests
LINTS += lint-php
PHP_EXTENSIONS := mbstring mysql pgsql redis sqlite3
PHP_FRAMEWORKS := php-doctrine-dbal php-laravel-framework php-predis php-psr-log \
	$(addprefix php-symfony-,framework-bundle lock messenger semaphore yaml)
TEST_PACKAGES += composer git php-cli php-fpm phpunit valgrind $(PHP_EXTENSIONS:%=php-%) $(PHP_FRAMEWORKS)
PHP_TYPES := Predis Psr $(addprefix Illuminate/,Cache Console Contracts Foundation/Application.php Queue Redis Support) \
	$(addprefix Symfony/Component/,Console/Command DependencyInjection EventDispatcher Messenger \
	HttpKernel/Bundle Lock Semaphore)
PHP_TYPES += Doctrine/DBAL Illuminate/Database

.PHONY: yii symfony-tests test-php-8.4

# The folders that the environment names, or else what `make yii` installed.
yii_folder = $(or $($(1)),$(realpath build/php/vendor/yiisoft/$(2)))
export YII2_PATH := $(call yii_folder,YII2_PATH,yii2)
export YII2_REDIS_PATH := $(call yii_folder,YII2_REDIS_PATH,yii2-redis)
export YII2_QUEUE_PATH := $(call yii_folder,YII2_QUEUE_PATH,yii2-queue)
export YII3_MUTEX_PATH := $(call yii_folder,YII3_MUTEX_PATH,mutex)
export YII3_REDIS_PATH := $(call yii_folder,YII3_REDIS_PATH,mutex-redis)
HAVE_YII = $(and $(YII2_PATH),$(YII2_REDIS_PATH),$(YII3_MUTEX_PATH))

yii:
ifeq ($(HAVE_YII),)
	@echo "setup: installing Yii with Composer in build/php"
	@mkdir -p build/php && cp bindings/php/tests/composer.json build/php
	@composer update --quiet --no-interaction --no-plugins --working-dir build/php >build/php/composer.log 2>&1 || \
		echo "setup: that failed (see build/php/composer.log), so the tests that need Yii will be skipped"
endif

# Debian ships them only in the source package.
export SYMFONY_TESTS ?= $(CURDIR)/build/php/symfony
HAVE_SYMFONY_TESTS = $(wildcard $(SYMFONY_TESTS)/Semaphore/Tests)

symfony-tests:
ifeq ($(HAVE_SYMFONY_TESTS),)
	@bindings/php/tests/debian.sh build/php/symfony bookworm symfony_tests || \
		echo "setup: that failed, so Symfony's own tests of the stores will be skipped"
endif

test-php: stage
ifeq ($(HAVE_SYMFONY_TESTS),)
	@echo "SKIPPED: Symfony's own tests of the stores, which need \`make symfony-tests\` or SYMFONY_TESTS"
	cd bindings/php && phpunit $(PHPUNIT_FLAGS)
else
	cd bindings/php && phpunit $(PHPUNIT_FLAGS) --testsuite redlock,upstream
endif

# Debian 13's PHP, PHPUnit and frameworks, beside the system's own.
test-php-8.4: setup
	@$(MAKE) yii symfony-tests build/php/8.4/with stage
	@build/php/8.4/with $(MAKE) -o stage test-php \
		PHPUNIT_FLAGS='--fail-on-deprecation --display-deprecations --fail-on-notice --display-skipped'

build/php/8.4/with: bindings/php/tests/debian.sh mk/php.mk
	@scripts/setup.sh patchelf debian-archive-keyring
	@$< $(@D) trixie php 8.4 $(PHP_EXTENSIONS:%=php8.4-%) $(PHP_FRAMEWORKS) php-symfony-scheduler

lint-php: yii
	cd bindings/php && phpcs -q
	@rm -rf build/php/types && mkdir -p build/php/types
	php bindings/php/types.php >build/php/types/Abi.php
	cd /usr/share/php && cp -rL --parents $(PHP_TYPES) "$(CURDIR)/build/php/types"
ifeq ($(HAVE_YII),)
	@echo "SKIPPED: type-checking the Yii adapters and FenceTable.php, which needs Yii"
	cd bindings/php && mago analyze $$(find src -name '*.php' | grep -v -e Yii -e FenceTable) autoload.php preload.php
else
	cp -r "$(YII2_PATH)" build/php/types/yii2
	cp -r "$(YII2_REDIS_PATH)/src" build/php/types/yii2-redis
	cp -r "$(YII3_MUTEX_PATH)/src" build/php/types/mutex
	cd bindings/php && mago analyze
endif
