<?php

declare(strict_types=1);

namespace Redlock\Bench;

use Closure;
use Illuminate\Cache\CacheServiceProvider;
use Illuminate\Config\Repository;
use Illuminate\Foundation\Application;
use Illuminate\Redis\RedisServiceProvider;
use Redlock\Client;
use Redlock\Laravel\RedlockServiceProvider;
use Redlock\Symfony\LockStore;
use RuntimeException;
use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\PersistingStoreInterface;
use Symfony\Component\Lock\Store\RedisStore;

const TTL = 10.0;
const WAIT = 60;

function ensure(bool $succeeded): void
{
    if (!$succeeded) {
        throw new RuntimeException('A lock was not acquired, or did not last.');
    }
}

function inBackground(string $url): bool
{
    return str_contains($url, 'release=background');
}

/** @return Closure(string): Closure waits for a name, and gives the way to release it */
function locker(string $library, string $url): Closure
{
    require_once __DIR__ . '/../../bindings/php/autoload.php';
    require_once 'Symfony/Component/Lock/autoload.php';
    return match ($library) {
        'libredlock' => ours($url),
        'libredlock-symfony' => symfony(new LockStore(new Client($url)), tuned: false),
        'libredlock-laravel' => laravel($url, 'redlock'),
        'laravel' => laravel($url, 'redis'),
        'symfony' => symfony(redisStore($url), tuned: false),
        'symfony-tuned' => symfony(redisStore($url), tuned: true),
        'yii2-redis' => yii($url, []),
        'yii2-redis-tuned' => yii($url, ['retryDelay' => 1]),
    };
}

function ours(string $url): Closure
{
    $client = new Client($url);
    return static fn (string $name): Closure => $client->acquire($name, TTL, WAIT)->release(...);
}

function redisStore(string $url): RedisStore
{
    $redis = new \Redis();
    $redis->connect('127.0.0.1', (int) parse_url($url, PHP_URL_PORT));
    return new RedisStore($redis);
}

function symfony(PersistingStoreInterface $store, bool $tuned): Closure
{
    $factory = new LockFactory($store);
    return static function (string $name) use ($factory, $tuned): Closure {
        $lock = $factory->createLock($name, TTL);
        // Its retry delay is fixed, so tuning it takes a loop of one's own.
        while (!$lock->acquire(blocking: !$tuned)) {
            usleep(1000);
        }
        return $lock->release(...);
    };
}

function laravel(string $url, string $driver): Closure
{
    require_once 'Illuminate/autoload.php';
    $app = new Application(__DIR__);
    $app->instance('config', new Repository([
        'cache' => ['default' => 'redis', 'prefix' => 'cache', 'stores' => ['redis' => ['driver' => $driver]]],
        'database' => ['redis' => ['default' => ['host' => '127.0.0.1', 'port' => parse_url($url, PHP_URL_PORT)]]],
    ]));
    $app->register(CacheServiceProvider::class);
    $app->register(RedisServiceProvider::class);
    $app->register(RedlockServiceProvider::class);
    $app->boot();
    $cache = $app->make('cache');
    return static function (string $name) use ($cache): Closure {
        $lock = $cache->lock($name, (int) TTL);
        ensure($lock->block(WAIT));
        return static fn () => ensure($lock->release());
    };
}

/** @param array<string, int> $settings */
function yii(string $url, array $settings): Closure
{
    $mutex = application($url, ['class' => 'yii\redis\Mutex'] + $settings)->get('mutex');
    return static function (string $name) use ($mutex): Closure {
        ensure($mutex->acquire($name, WAIT));
        return static fn () => ensure($mutex->release($name));
    };
}

/** @param array<string, int|string> $mutex */
function application(string $url, array $mutex): \yii\web\Application
{
    define('YII_ENABLE_ERROR_HANDLER', false);
    require_once getenv('YII2_PATH') . '/Yii.php';
    $redis = ['hostname' => '127.0.0.1', 'port' => parse_url($url, PHP_URL_PORT)];
    return new \yii\web\Application([
        'id' => 'bench',
        'basePath' => __DIR__,
        'aliases' => ['@yii/redis' => getenv('YII2_REDIS_PATH') . '/src'],
        'components' => ['redis' => ['class' => 'yii\redis\Connection'] + $redis, 'mutex' => $mutex],
    ]);
}
