<?php

declare(strict_types=1);

namespace Redlock\Bench;

use Closure;
use Redlock\Client;
use RuntimeException;
use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\Store\RedisStore;

const TTL = 10.0;
const WAIT = 60;

function ensure(bool $succeeded): void
{
    if (!$succeeded) {
        throw new RuntimeException('A lock was not acquired, or did not last.');
    }
}

/** @return Closure(string): Closure waits for a name, and gives the way to release it */
function locker(string $library, string $url): Closure
{
    return match ($library) {
        'libredlock' => ours($url),
        'symfony' => symfony($url, tuned: false),
        'symfony-tuned' => symfony($url, tuned: true),
        'yii2-redis' => yii($url, []),
        'yii2-redis-tuned' => yii($url, ['retryDelay' => 1]),
    };
}

function ours(string $url): Closure
{
    require_once __DIR__ . '/../../bindings/php/autoload.php';
    $client = new Client($url);
    return static fn (string $name): Closure => $client->acquire($name, TTL, WAIT)->release(...);
}

function symfony(string $url, bool $tuned): Closure
{
    require_once 'Symfony/Component/Lock/autoload.php';
    $redis = new \Redis();
    $redis->connect('127.0.0.1', (int) parse_url($url, PHP_URL_PORT));
    $factory = new LockFactory(new RedisStore($redis));
    return static function (string $name) use ($factory, $tuned): Closure {
        $lock = $factory->createLock($name, TTL);
        // Its retry delay is fixed, so tuning it takes a loop of one's own.
        while (!$lock->acquire(blocking: !$tuned)) {
            usleep(1000);
        }
        return $lock->release(...);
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
