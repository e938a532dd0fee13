<?php

declare(strict_types=1);

namespace Redlock\Tests\Parity;

use Redlock\Tests\Support\{Apps, Laravel, Server};

final class LaravelCases
{
    private const PREDIS = ['database.redis.client' => 'predis'];
    private const CYCLE = [
        '($a = $cache->lock("a", 100))->get()',
        '$cache->lock("a", 100)->get()',
        '$cache->restoreLock("a", $a->owner())->release()',
        '$a->release()',
    ];
    /** The same name is held for two tenants at once. */
    private const TENANTS = [
        '($first = $cache->lock("a", 100))->get()',
        'change',
        ...self::CYCLE,
        '$cache->lock("b", 100)->get()',
        '$cache->lock("b")->forceRelease()',
    ];

    public static function variables(bool $ours, Server $server, array $settings): array
    {
        Apps::load('Illuminate', 'Predis');
        $app = Laravel::app($server->url, $settings + ['cache.stores.redis.driver' => $ours ? 'redlock' : 'redis']);
        return ['app' => $app, 'cache' => $app['cache'], 'redis' => fn () => $app['redis']->connection()];
    }

    public static function cases(): iterable
    {
        foreach (['phpredis' => [], 'Predis' => self::PREDIS] as $client => $base) {
            foreach (self::settings() as $name => $settings) {
                yield "$client, $name" => [$settings + $base, self::CYCLE];
                yield "$client, $name, once open" => [$settings + $base, ['$redis()->exists("x")', ...self::CYCLE]];
            }
            foreach (self::calls() as $name => $calls) {
                yield "$client, $name" => [$base, $calls];
            }
            $forgets = $client === 'phpredis' && version_compare(phpversion('redis'), '6') < 0;
            $take = '$cache->lock("a", 100)->get()';
            yield "$client, a closed connection" => [$base, [
                '[$redis()->client()->select(3), $redis()->disconnect()][1]',
                ...($forgets ? [$take => ['phpredis 5 reopens it in database 0, and says 3', 'true [3:%s]']] : [$take]),
            ]];
            foreach (self::changes($client) as $name => $change) {
                yield "$client, $name" => [$base, array_replace(self::TENANTS, [1 => $change])];
            }
        }
        yield 'a serializer' => [['database.redis.options.serializer' => \Redis::SERIALIZER_PHP], [
            ...self::CYCLE,
            '$cache->lock("b", 100, "me")->get()',
            '$redis()->get($cache->getPrefix() . "b")',
        ]];
        yield "Predis's default parameters" => [self::PREDIS + [
            'database.redis.options.parameters' => ['database' => 4],
            'database.redis.default.database' => null,
        ], self::CYCLE];
        yield 'a tenant who comes between' => [[], [
            '($a = $cache->lock("a", 100))->get()',
            '$redis()->select(3)',
            '$a->release()' => ['a lock is released where it was taken', 'true []'],
        ]];
        yield 'null seconds' => [[], [
            '$cache->lock("a", null)->get()' => ['they are none, as with Predis', 'true [0:%s~never]'],
        ]];
        yield 'a fraction of a second' => [[], [
            '$cache->lock("a", 0.9)->get()' => ['it is not cut down to 0, which is for ever', 'true [%S]'],
        ]];
    }

    private static function settings(): array
    {
        [$own, $common] = ['database.redis.default', 'database.redis.options'];
        return [
            'the usual settings' => [],
            'empty prefixes' => ["$common.prefix" => '', 'cache.prefix' => ''],
            'null prefixes' => ["$common.prefix" => null, 'cache.prefix' => null],
            'prefixes of 0' => ["$common.prefix" => '0', 'cache.stores.redis.prefix' => '0'],
            'odd prefixes' => ["$common.prefix" => " a&b=%41?\xff", "$own.options.prefix" => ' {c} '],
            'a huge prefix' => ["$common.prefix" => str_repeat('p', 30_000)],
            "the connection's prefix" => ["$own.prefix" => 'own:'],
            'an empty database and login' => ["$own.database" => '', "$own.username" => '', "$own.password" => ''],
            'a null database' => ["$own.database" => null],
            'a database' => ["$own.database" => '7'],
            'a database among the options' => ["$common.database" => 5],
            'a username with no password' => ["$own.username" => 'nobody'],
            'a huge timeout' => ["$own.timeout" => 4e7, "$own.read_timeout" => 4e7],
            'an unknown setting' => ["$own.colour" => 'red'],
            'no lock connection' => ['cache.stores.redis.lock_connection' => null],
            'an empty lock connection' => ['cache.stores.redis.lock_connection' => ''],
        ];
    }

    private static function changes(string $client): array
    {
        $prefix = $client === 'Predis'
            ? '$redis()->client()->getOptions()->prefix->setPrefix(%s)'
            : '$redis()->client()->setOption(Redis::OPT_PREFIX, %s)';
        return [
            "a tenant's prefix" => sprintf($prefix, '"tenant:"'),
            'a prefix that is taken away' => sprintf($prefix, '""'),
            "a tenant's database" => '$redis()->client()->select(3)',
            "a tenant's cache prefix" => '$cache->store()->getStore()->setPrefix("tenant")',
            'another connection' => '$cache->store()->getStore()->setLockConnection("cache")',
            'a purged connection' => '[$first->release(), $redis()->select(3), $app["redis"]->purge()][0]',
            "a tenant's cache manager" => '[$app->extend("cache", fn () => new Illuminate\Cache\CacheManager($app)),
                $app["config"]->set("cache.prefix", "tenant"), $cache = $app["cache"]][2]',
        ];
    }

    private static function calls(): array
    {
        $refused = fn (string $why) => [$why, 'Redlock\InvalidException [%S]'];
        return [
            'no expiry' => ['$cache->lock("a")->get()', '$cache->lock("b", -1)->get()'],
            'seconds as text' => ['$cache->lock("a", "30")->block("1")'],
            'callbacks' => [
                '$cache->lock("a", 100)->get(fn () => [$this->keys(), $cache->lock("a")->get(fn () => 1)])',
                '$cache->lock("a", 100)->block(PHP_INT_MAX, fn () => null)',
                '$cache->lock("a")->get(fn () => throw new DomainException())',
                '$cache->lock("a")->get(fn () => $cache->lock("a")->forceRelease())',
                '($a = $cache->lock("a"))->get(fn () => [$a->release(), $a->get()])',
                '$cache->lock("a", 100)->get("no function")',
                '$cache->lock("a", 100)->block(0)',
                '$cache->lock("a", 100)->block(-1)',
                '$cache->lock("b")->get(fn () => $this->keys())' => ['it is renewed', '"%s~30" [%s]'],
            ],
            'owners' => [
                '($a = $cache->lock("a", 100, 42))->get()',
                '[(string) $a->owner(), $a->get(), $cache->lock("a", 100, "42")->get()]',
                '[$cache->restoreLock("a", "")->release(), $cache->restoreLock("a", null)->release()]',
                '$cache->restoreLock("a", "42")->release()',
                '[$owner = ($b = $cache->lock("b", 100))->owner(), $b->get(), $b->owner() === $owner][2]',
                '[($c = $cache->lock("c", 100))->get(), $owner = $c->owner(), $c->release(), $c->get()][3]',
                '$cache->restoreLock("c", $owner)->release()',
                '$cache->lock("d", 100, "")->get()' => $refused('a token is not empty'),
            ],
            'names' => [
                '[$cache->lock("", 100)->get(), $cache->lock(7, 100)->get(), $cache->lock(null, 100)->get()]',
                '$cache->lock("{a} *\0\xff", 100)->get()',
                '$cache->lock(str_repeat("n", 70_000), 100)->get()' => $refused('a name has up to 64 KiB'),
            ],
            'ten years' => [
                '$cache->lock("a", 3650 * 86400)->get()' => $refused('a ttl is up to 366 days, and is never shortened'),
            ],
        ];
    }
}
