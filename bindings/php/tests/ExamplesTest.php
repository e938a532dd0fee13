<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\Tests\Support\{Apps, Fpm, Manual, Server, TestCase};

final class ExamplesTest extends TestCase
{
    public function testThePausedBuyerIsKeptOut(): void
    {
        self::assertSame(
            "the next holder buys the item\nthe paused holder has lost the lock, and its work does not run\n"
            . "0 left in stock\n",
            $this->php([self::ROOT . '/examples/php/fence.php'])->output(),
        );
    }

    public function testTheShopNeverOversells(): void
    {
        Apps::need('YII2_PATH');
        $fpm = new Fpm(Manual::blocks('php.md', 'ini')[1], $this->server->url, workers: 8);
        $page = realpath(self::ROOT . '/examples/yii/index.php');
        self::assertSame("10 in stock\n", $fpm->get($page, 'r=stock/reset'));
        $requests = array_map(fn () => $fpm->send($page, 'r=stock/buy'), range(1, 40));
        $answers = array_count_values(array_map(Fpm::receive(...), $requests));
        self::assertEquals(["sold\n" => 10, "sold out\n" => 30], $answers);
    }

    public function testASaleSucceedsThoughItsReleaseFails(): void
    {
        Apps::need('YII2_PATH');
        $server = new Server();
        $fpm = new Fpm('ffi.enable=true', $server->url);
        $page = realpath(self::ROOT . '/examples/yii/index.php');
        $fpm->get($page, 'r=stock/reset');
        // This holds the sale up, under its lock, until Redis refuses scripts.
        $database = new \PDO("sqlite:{$fpm->folder->path}/shop.sqlite");
        $database->exec('BEGIN IMMEDIATE');
        $request = $fpm->send($page, 'r=stock/buy');
        self::eventually(fn () => $server->redis->dbSize() > 0);
        $server->redis->rawCommand('ACL', 'SETUSER', 'default', '-@scripting');
        $database->exec('ROLLBACK');
        self::assertSame(["sold\n", 1], [Fpm::receive($request), $server->redis->dbSize()]);
    }

    /** @dataProvider blocks */
    public function testTheManualsExampleRuns(string $page, string $code): void
    {
        $after = '';
        if ($page === 'yii.md') {
            Apps::need('YII2_PATH', 'YII2_REDIS_PATH', 'YII3_MUTEX_PATH');
            $after = Manual::blocks($page, 'php')[0] . 'Redlock\Tests\Support\Apps::yii2($url, $config);';
        }
        $output = $this->spawn('function ship() { echo "shipped\n"; }
            require "Psr/Log/autoload.php";
            $logger = new class extends Psr\Log\AbstractLogger {
                function log($level, $message, array $context = []): void { echo "$message $context[name]\n"; }
            };'
            . $after . str_replace('redis://127.0.0.1:6379', $this->server->url, $code) . 'echo "end";')->output();
        self::assertMatchesRegularExpression('/\A(shipped\n|lock \{name}: \w+ order:42\n)*end\z/', $output);
        self::assertGreaterThanOrEqual(substr_count($code, 'ship()'), substr_count($output, 'shipped'));
        self::assertSame(str_contains($code, '$logger'), str_contains($output, 'acquired order:42'));
    }

    public static function blocks(): iterable
    {
        foreach (['php.md', 'yii.md', 'migrating.md', '../README.md'] as $page) {
            foreach (Manual::blocks($page, 'php') as $index => $code) {
                yield "$page, block $index" => [$page, $code];
            }
        }
    }
}
