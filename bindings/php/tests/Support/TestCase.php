<?php

declare(strict_types=1);

namespace Redlock\Tests\Support;

use Redlock\Client;

/** Gives each test an empty Redis and a client. */
abstract class TestCase extends \PHPUnit\Framework\TestCase
{
    public const ROOT = __DIR__ . '/../../../..';

    private static ?Server $shared = null;
    protected Server $server;
    protected \Redis $redis;
    protected Client $client;

    public static function sharedServer(): Server
    {
        return self::$shared ??= new Server();
    }

    protected function setUp(): void
    {
        $this->server = self::sharedServer();
        $this->redis = $this->server->redis;
        $this->redis->flushAll();
        $this->client = new Client($this->server->url);
    }

    protected function tearDown(): void
    {
        Client::releaseAll();
    }

    public static function eventually(callable $condition): void
    {
        for ($deadline = time() + Process::PATIENCE; !$condition(); usleep(2000)) {
            if (time() > $deadline) {
                self::fail('the condition never held');
            }
        }
    }

    /** Puts the autoloader and $url before the code. */
    public static function program(string $code): string
    {
        return 'require ' . var_export(__DIR__ . '/../bootstrap.php', true) . '; $url = getenv("REDLOCK_URL");' . $code;
    }

    /** Runs code in another process, which has $client and $url. */
    protected function spawn(string $code, string ...$launcher): Process
    {
        return $this->php(['-r', self::program('$client = new Redlock\Client($url);' . $code)], [], $launcher);
    }

    /**
     * @param list<string> $arguments
     * @param array<string, string> $environment
     * @param list<string> $launcher
     */
    protected function php(array $arguments, array $environment = [], array $launcher = []): Process
    {
        $php = [PHP_BINARY, '-d', 'display_errors=1', '-d', 'log_errors=0', '-d', 'error_reporting=-1'];
        $environment += ['REDLOCK_URL' => $this->server->url];
        return new Process([...$launcher, ...$php, ...$arguments], $environment);
    }

    protected function awaitWaiters(string $name, int $count): void
    {
        self::eventually(fn () => $this->client->inspect($name)->waiters === $count);
    }

    /** How often the server has run a command, its subcommands included, since CONFIG RESETSTAT. */
    protected function timesRun(string $command): int
    {
        $stats = $this->redis->info('commandstats');
        $lines = array_intersect_key($stats, array_flip(preg_grep("/^cmdstat_$command(\\||$)/", array_keys($stats))));
        return array_sum(array_map(fn (string $line) => (int) substr($line, strlen('calls=')), $lines));
    }

    /** The server's URL with a `restart_guard` of 4 seconds, once it has been up for that long. */
    protected function guardedUrl(): string
    {
        self::eventually(fn () => $this->redis->info('server')['uptime_in_seconds'] > 6);
        return "{$this->server->url}?restart_guard=4s";
    }

    protected function awaitExpiry(string $key): void
    {
        self::eventually(fn () => $this->redis->exists($key) === 0);
    }

    protected function assertTtl(int $milliseconds, string $key): void
    {
        $left = $this->redis->pttl($key);
        self::assertLessThanOrEqual($milliseconds, $left);
        self::assertGreaterThan($milliseconds / 2, $left);
    }

    /** @param class-string<\Throwable> $class */
    protected static function assertThrows(string $class, string $message, callable $action): \Throwable
    {
        try {
            $action();
        } catch (\Throwable $thrown) {
            self::assertInstanceOf($class, $thrown, (string) $thrown);
            self::assertStringContainsStringIgnoringCase($message, $thrown->getMessage());
            return $thrown;
        }
        self::fail("$class was not thrown");
    }
}
