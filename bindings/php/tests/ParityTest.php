<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\Client;
use Redlock\Tests\Parity\{LaravelCases, SymfonyCases, Yii2Cases, Yii3Cases};
use Redlock\Tests\Support\TestCase;

/**
 * Runs each adapter beside the lock that it replaces. After each call it compares the result or the
 * exception's class, and the keys in Redis with their databases and ttls.
 *
 * Two differences hold everywhere: our locks have side keys, and 366 days stand for no expiry.
 * A case lists any other as `call => [reason, what ours gives]`, and then the two must differ there.
 */
final class ParityTest extends TestCase
{
    /** A ttl is shown as the first of these that it does not exceed, so a slow run shows the same. */
    private const TTLS = [1, 30, 100, 300, 86_400, 365 * 86_400];
    private const NOT_LOCKS = '/:redlock:\w+:\d{6}$|symfony_check_support_time$/';

    public static function cases(): iterable
    {
        foreach ([LaravelCases::class, SymfonyCases::class, Yii2Cases::class, Yii3Cases::class] as $adapter) {
            foreach ($adapter::cases() as $name => $case) {
                yield basename(strtr($adapter, '\\', '/'), 'Cases') . ": $name" => [$adapter, ...$case];
            }
        }
    }

    /** @dataProvider cases */
    public function testAnAdapterDoesWhatTheStockLockDoes(string $adapter, array $settings, array $calls): void
    {
        $codes = array_map(fn ($key, $call) => is_int($key) ? $call : $key, array_keys($calls), $calls);
        [$stock, $ours] = array_map(fn (bool $ours) => $this->play($adapter, $ours, $settings, $codes), [false, true]);
        foreach (array_values($calls) as $index => $call) {
            $where = substr($codes[$index], 0, 100);
            if (is_string($call)) {
                self::assertSame($stock[$index], $ours[$index], $where);
            } else {
                self::assertStringMatchesFormat($call[1], $ours[$index], "$where: $call[0]");
                self::assertNotSame($stock[$index], $ours[$index], "$where no longer differs");
            }
        }
        self::assertDoesNotMatchRegularExpression('/^(Parse)?Error /m', implode("\n", $stock), 'the case is broken');
        self::assertMatchesRegularExpression('/\d:/', implode([...$stock, ...$ours]), 'the case takes no lock');
    }

    /** @return list<string> */
    private function play(string $_adapter, bool $_ours, array $_settings, array $_codes): array
    {
        $this->redis->flushAll();
        extract($_adapter::variables($_ours, $this->server, $_settings));
        foreach ($_codes as $_code) {
            try {
                // A stock lock may use what PHP has deprecated.
                $_result = $_ours ? eval("return $_code;") : @eval("return $_code;");
                $_result = is_object($_result) ? 'object' : json_encode($_result);
            } catch (\Throwable $_thrown) {
                $_result = $_thrown::class;
            }
            $_lines[] = "$_result [{$this->keys()}]";
        }
        Client::releaseAll();
        return $_lines;
    }

    private function keys(): string
    {
        $shown = [];
        foreach (array_keys($this->redis->info('keyspace')) as $database) {
            $this->redis->select($number = (int) substr($database, 2));
            foreach (preg_grep(self::NOT_LOCKS, $this->redis->keys('*'), PREG_GREP_INVERT) as $key) {
                $ttl = $this->redis->pttl($key) / 1000;
                $bound = $ttl < 0 ? false : current(array_filter(self::TTLS, fn (int $bound) => $ttl <= $bound));
                $shown[] = "$number:" . (strlen($key) > 99 ? md5($key) : $key) . '~' . ($bound ?: 'never');
            }
        }
        $this->redis->select(0);
        sort($shown);
        return implode(' ', $shown);
    }
}
