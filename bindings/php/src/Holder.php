<?php

declare(strict_types=1);

namespace Redlock;

/** One holder of a lock. */
final class Holder
{
    /**
     * @param float $ttl Seconds left on this holder's own hold.
     * @param ?float $held Seconds since it acquired; known for a hold with a label.
     * @param int $permits How many of a semaphore's permits it has; 1 for any other lock.
     */
    public function __construct(
        public readonly string $host,
        public readonly int $pid,
        public readonly float $ttl,
        public readonly ?string $label = null,
        public readonly ?float $held = null,
        public readonly int $permits = 1,
        public readonly HolderState $state = HolderState::Holding,
    ) {
    }
}
