<?php

declare(strict_types=1);

namespace Redlock\Laravel;

use Illuminate\Cache\CacheManager;
use Illuminate\Cache\RedisStore;
use Illuminate\Contracts\Cache\Repository;
use Illuminate\Contracts\Container\Container;
use InvalidArgumentException;
use Redlock\Client;
use ReflectionMethod;
use ReflectionProperty;

/**
 * The cache driver `redlock`.
 *
 * @internal
 */
final class Driver
{
    private const NAME = 'redlock';

    /** Gives it to each cache manager that the container makes, or is given in place of the first. */
    public static function register(Container $app): void
    {
        // The class's name is an alias of `cache`, so asking for that would miss a second manager.
        $app->afterResolving(self::addTo(...));
        // rebinding() would make the manager now, before other providers can ask to hear of that.
        $callbacks = new ReflectionProperty($app, 'reboundCallbacks');
        /** @var array<string, list<callable>> $byName */
        $byName = $callbacks->getValue($app);
        $byName['cache'][] = static fn (Container $_app, mixed $cache) => self::addTo($cache);
        $callbacks->setValue($app, $byName);
        if ($app->resolved('cache')) {
            self::addTo($app->make('cache'));
        }
    }

    /**
     * A client on the keys of the default store, or else of the first that has this driver.
     *
     * @throws InvalidArgumentException
     */
    public static function client(Container $app): Client
    {
        /** @var \Illuminate\Contracts\Config\Repository $config */
        $config = $app->make('config');
        /** @var array<string, array{driver?: string}> $stores */
        $stores = $config->get('cache.stores', []);
        $ours = array_keys(array_filter($stores, static fn (array $store) => ($store['driver'] ?? '') === self::NAME));
        /** @var CacheManager $cache */
        $cache = $app->make('cache');
        $name = in_array($cache->getDefaultDriver(), $ours, true) ? $cache->getDefaultDriver() : $ours[0] ?? null;
        $store = $name === null ? null : $cache->store($name)->getStore();
        return $store instanceof Store ? $store->client() : throw new InvalidArgumentException(
            "Redlock\\Client takes its settings from a cache store; give one in config/cache.php the driver 'redlock'",
        );
    }

    private static function addTo(mixed $cache): void
    {
        if ($cache instanceof CacheManager) {
            // Laravel runs the second closure in the manager's scope.
            $make = self::make(...);
            $creator = fn (mixed $_app, #[\SensitiveParameter] array $config): Repository => $make($cache, $config);
            // Not $cache->extend(): the mock that Cache::shouldReceive() installs would throw.
            (new ReflectionMethod(CacheManager::class, 'extend'))->invoke($cache, self::NAME, $creator);
        }
    }

    /**
     * Makes our store out of what the manager makes of the same settings.
     *
     * @param array<array-key, mixed> $config
     */
    private static function make(CacheManager $cache, #[\SensitiveParameter] array $config): Repository
    {
        /** @var Repository $repository */
        $repository = (new ReflectionMethod($cache, 'createRedisDriver'))->invoke($cache, $config);
        $stock = $repository->getStore();
        if (!$stock instanceof RedisStore) {
            throw new InvalidArgumentException('Redlock needs a RedisStore from the cache manager ' . $cache::class);
        }
        // Laravel 8 takes no second argument, and ignores it.
        // @mago-expect analysis:too-many-arguments
        return $cache->repository(new Store($stock, new StoreOptions($config)), $config);
    }
}
