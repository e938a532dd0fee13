<?php

declare(strict_types=1);

namespace Redlock\Tests\Parity;

use Redlock\Tests\Support\{Apps, Server};
use Redlock\Yii2\Mutex;

final class Yii2Cases
{
    private const CYCLE = [
        '($a = $mutex())->acquire("a")',
        '[$a->acquire("a"), $a->isAcquired("a"), $mutex()->acquire("a"), $mutex()->release("a")]',
        '[$a->release("a"), $a->release("a"), $a->isAcquired("a")]',
    ];

    public static function variables(bool $ours, Server $server, array $settings): array
    {
        Apps::need('YII2_PATH', 'YII2_REDIS_PATH');
        Apps::yii2($server->url);
        $redis = \Yii::configure(\Yii::$app->redis, $settings['redis'] ?? []);
        $class = $ours ? Mutex::class : \yii\redis\Mutex::class;
        $config = ['autoRelease' => false, 'redis' => $redis] + $settings;
        return ['redis' => $redis, 'mutex' => fn (array $more = []) => new $class($more + $config)];
    }

    public static function cases(): iterable
    {
        $settings = [
            'the usual settings' => [],
            'an empty prefix' => ['keyPrefix' => ''],
            'a huge prefix' => ['keyPrefix' => str_repeat('p', 30_000)],
            'a ttl as text' => ['expire' => '100.5'],
            'a null database' => ['redis' => ['database' => null]],
            'a database' => ['redis' => ['database' => '7']],
            'a huge timeout' => ['redis' => ['dataTimeout' => 2e9]],
            'a username with no password' => ['redis' => ['username' => 'nobody']],
        ];
        foreach ($settings as $name => $each) {
            yield $name => [$each, self::CYCLE];
            yield "$name, once it is open" => [$each, ['$redis->open()', ...self::CYCLE]];
        }
        $changes = [
            "a tenant's database" => '$redis->select(3)',
            'a database that is selected by a raw command' => '$redis->executeCommand("SELECT", [3])',
            'a database that is selected, and then closed' => '[$redis->select(3), $redis->close()]',
            'a property that is set while it is open' => '[$redis->open(), $redis->database = 3]',
            'a property that is set while it is closed' => '[$redis->close(), $redis->database = 3]',
        ];
        foreach ($changes as $name => $change) {
            yield $name => [[], [
                '($old = $mutex())->acquire("before")',
                $change,
                '$old->acquire("after")',
                ...self::CYCLE,
                '$redis->select(4)',
                '$old->acquire("last")',
            ]];
        }
        yield 'a tenant who comes between' => [[], [
            '($a = $mutex())->acquire("a")',
            '$redis->select(3)',
            '$a->release("a")' => ['a lock is released where it was taken', 'true []'],
        ]];
        yield 'names' => [[], [
            'array_map(($a = $mutex())->acquire(...), ["", 0, "0", "订单", str_repeat("n", 70_000)])',
            '[$a->acquire("b", -1), $a->acquire("c", null), $a->acquire("d", PHP_INT_MAX)]',
            '[$a->acquire("\xfe"), $a->acquire("\xff")]' => ['bad UTF-8 has a key for each name', '[true,true] %s'],
        ]];
        $refused = ['it is refused when the mutex is made', 'yii\base\InvalidConfigException []'];
        yield 'bad ttls' => [[], [
            '$mutex(["expire" => 0])->acquire("a")' => $refused,
            '$mutex(["expire" => null])->acquire("a")' => $refused,
            '$mutex(["expire" => 3650 * 86400])->acquire("a")' => $refused,
        ]];
    }
}
