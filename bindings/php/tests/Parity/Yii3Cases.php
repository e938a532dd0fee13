<?php

declare(strict_types=1);

namespace Redlock\Tests\Parity;

use Redlock\Client;
use Redlock\Tests\Support\{Apps, Server};
use Redlock\Yii3\MutexFactory;
use Yiisoft\Mutex\Redis\RedisMutexFactory;

final class Yii3Cases
{
    public static function variables(bool $ours, Server $server, array $settings): array
    {
        Apps::need('YII3_MUTEX_PATH', 'YII3_REDIS_PATH');
        Apps::load('Predis');
        [$database, $prefix] = [$settings['db'] ?? 0, $settings['prefix'] ?? ''];
        $predis = new \Predis\Client(['port' => $server->port, 'database' => $database], ['prefix' => $prefix]);
        $client = new Client("$server->url/$database?prefix=" . rawurlencode($prefix));
        $factory = fn (int $ttl) => $ours ? new MutexFactory($client, $ttl) : new RedisMutexFactory($predis, $ttl);
        return ['factory' => $factory];
    }

    public static function cases(): iterable
    {
        $cycle = [
            '($a = $factory(100)->create("a"))->acquire()',
            '[$a->acquire(), $factory(100)->create("a")->acquire(), $factory(100)->create("a")->release()]',
            '$factory(100)->createAndAcquire("a")',
            '[$a->release(), $a->release()]',
            '$factory(100)->create("")->acquire(-1)',
            '$factory(0)->create("a")',
        ];
        yield 'the usual settings' => [[], $cycle];
        yield 'a database and a prefix' => [['db' => 3, 'prefix' => 'a &b:'], $cycle];
        yield 'ten years' => [[], [
            '($a = $factory(3650 * 86400)->create("a"))->acquire()'
                => ['a ttl is up to 366 days', 'InvalidArgumentException []'],
        ]];
    }
}
