<?php

declare(strict_types=1);

namespace Redlock\Internal\Fences;

use Redlock\LostException;

/**
 * One of a lock's keys, as the table stores it.
 *
 * @internal
 */
final class Row
{
    private const SHOWN_BYTES = 120;

    public readonly string $digest;

    public function __construct(private readonly string $key, public readonly int $fence)
    {
        $this->digest = hash('sha256', $key);
    }

    /** A key may be long, and need not be text. */
    public static function quoted(string $key): string
    {
        $start = substr($key, 0, self::SHOWN_BYTES);
        $flags = JSON_INVALID_UTF8_SUBSTITUTE | JSON_UNESCAPED_UNICODE | JSON_UNESCAPED_SLASHES;
        return (string) json_encode($start, $flags) . ($start === $key ? '' : '...');
    }

    public function refusal(int $stored): LostException
    {
        [$key, $ours, $theirs] = [self::quoted($this->key), self::dated($this->fence), self::dated($stored)];
        return new LostException(
            "lock $key is lost: its fence is $ours, and a later holder has committed with $theirs. Acquire it "
            . "again. If new holders are refused too, Redis's clock has gone back: set it right, and wait for the "
            . "second time, or stop the holders and delete the row of redlock_fences whose digest is $this->digest"
        );
    }

    private static function dated(int $fence): string
    {
        $seconds = intdiv($fence, 1_000_000);
        return "$fence (" . gmdate('Y-m-d H:i:s', $seconds) . ' UTC)';
    }
}
