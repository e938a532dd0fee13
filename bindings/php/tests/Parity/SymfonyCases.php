<?php

declare(strict_types=1);

namespace Redlock\Tests\Parity;

use Redlock\Client;
use Redlock\Symfony\{LockStore, SemaphoreStore};
use Redlock\Tests\Support\{Apps, Server};
use Symfony\Component\{Lock, Semaphore};

final class SymfonyCases
{
    private const CYCLE = [
        '($a = $locks->createLock("a", 100))->acquire()',
        '[$a->acquire(), $a->isAcquired(), $a->isExpired(), $locks->createLock("a")->acquire()]',
        '$a->refresh(30)',
        '[$a->release(), $a->release(), $a->isAcquired()]',
        '$a->refresh()',
    ];

    public static function variables(bool $ours, Server $server, array $settings): array
    {
        Apps::load('Symfony/Component/Lock', 'Symfony/Component/Semaphore');
        [$database, $prefix, $ttl] = [$settings['db'] ?? 0, $settings['prefix'] ?? '', $settings['ttl'] ?? 300.0];
        $client = new Client("$server->url/$database?prefix=" . rawurlencode($prefix));
        $redis = new \Redis();
        $redis->connect($server->socket);
        $redis->select($database);
        $redis->setOption(\Redis::OPT_PREFIX, $prefix);
        $store = $ours ? new LockStore($client, $ttl) : new Lock\Store\RedisStore($redis, $ttl);
        $permits = $ours ? new SemaphoreStore($client) : new Semaphore\Store\RedisStore($redis);
        return [
            'store' => $store,
            'key' => new Lock\Key('k'),
            'locks' => new Lock\LockFactory($store),
            'semaphores' => new Semaphore\SemaphoreFactory($permits),
        ];
    }

    public static function cases(): iterable
    {
        $refused = fn (string $why) => [$why, Lock\Exception\LockAcquiringException::class . ' []'];
        yield 'the usual settings' => [[], self::CYCLE];
        yield 'a database and a prefix' => [['db' => 3, 'prefix' => 'a &b:'], self::CYCLE];
        yield "the store's ttl" => [['ttl' => 30.0], [
            '[($a = $locks->createLock("a", null))->acquire(), ($b = $locks->createLock("b", 0))->acquire()]',
            '($c = $locks->createLock("c"))->acquire(true)',
            '$a->refresh()',
            '[$store->save($key), $store->exists($key)]',
            '$store->putOffExpiration($key, 100)',
            '$store->delete($key)',
        ]];
        yield 'a ttl that has passed' => [[], [
            '$locks->createLock("a", -1)->acquire()',
            '($b = $locks->createLock("b", 100))->acquire()',
            '$b->refresh(-1)',
        ]];
        yield 'a refresh straight after the acquire' => [[], [
            '($a = $locks->createLock("a", 100))->acquire()',
            '$this->redis->del("a")',
            '$a->refresh()',
        ]];
        yield 'automatic release' => [[], [
            '$locks->createLock("a", 100)->acquire()',
            '$locks->createLockFromKey($key, 100, false)->acquire()',
            '$locks->createLockFromKey(unserialize(serialize($key)))->release()',
        ]];
        yield 'readers' => [[], [
            '[($a = $locks->createLock("a", 100))->acquireRead(), ($b = $locks->createLock("a", 100))->acquireRead()]',
            '[$a->acquire(), $a->isAcquired(), $b->release(), $a->acquire(), $b->acquireRead()]',
            '[$a->acquireRead(), $b->acquireRead(), $a->release(), $b->release()]',
        ]];
        yield 'an empty name' => [[], [
            '($a = $locks->createLock("", 100))->acquire()' => $refused('a name is not empty'),
        ]];
        yield 'a huge name' => [[], [
            '($a = $locks->createLock(str_repeat("n", 70_000)))->acquire()' => $refused('a name has up to 64 KiB'),
        ]];
        yield 'ten years' => [[], [
            '($a = $locks->createLock("a", 3650 * 86400))->acquire()' => $refused('a ttl is up to 366 days'),
        ]];
        $take = fn (string $as, int $weight) => "(\$$as = \$semaphores->createSemaphore('s', 4, $weight))->acquire()";
        yield 'a semaphore' => [[], [
            "[{$take('a', 3)}, {$take('b', 2)}, {$take('c', 1)}, \$a->acquire(), \$a->release(), \$b->acquire()]"
                => ['its holders are in other keys', '[true,false,true,true,null,true] [0:{s}~300]'],
        ]];
    }
}
