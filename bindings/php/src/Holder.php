<?php

declare(strict_types=1);

namespace Redlock;

/** One holder of a lock. */
final class Holder
{
    /**
     * @internal
     * @param float $ttl Seconds left on this holder's own hold.
     */
    public function __construct(
        public readonly string $host,
        public readonly int $pid,
        public readonly float $ttl,
    ) {
    }
}
