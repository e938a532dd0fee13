<?php

declare(strict_types=1);

namespace Redlock;

/** A caller in a lock's queue. */
final class Waiter
{
    /**
     * @param Kind $mode What it waits for: Exclusive or Shared.
     * @param ?float $waited Seconds so far; null for an upgrade, or a client of release 1.1 or earlier.
     */
    public function __construct(
        public readonly string $host,
        public readonly int $pid,
        public readonly ?string $label = null,
        public readonly Kind $mode = Kind::Exclusive,
        public readonly ?float $waited = null,
    ) {
    }
}
