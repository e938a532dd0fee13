<?php

declare(strict_types=1);

namespace Redlock;

use FFI\CData;
use Redlock\Internal\Library;

/** The state of a lock at one moment. */
final class Info
{
    /**
     * @param ?float $ttl Seconds left; null if the lock is free or never expires.
     * @param ?int $limit A semaphore's limit.
     * @param int $waiters The length of the queue, with dead waiters that have not reached its front.
     * @param list<Holder> $holders Empty for a free or foreign lock.
     */
    private function __construct(
        public readonly string $name,
        public readonly Kind $kind,
        public readonly ?float $ttl,
        public readonly ?int $limit,
        public readonly int $waiters,
        public readonly array $holders,
    ) {
    }

    /** @internal Copies a redlock_info. */
    public static function read(CData $info): self
    {
        $ffi = Library::ffi();
        $holders = [];
        for ($index = 0; $index < $ffi->redlock_info_holders($info); $index++) {
            $holders[] = new Holder(
                $ffi->redlock_info_holder_host($info, $index),
                $ffi->redlock_info_holder_pid($info, $index),
                $ffi->redlock_info_holder_ttl_ms($info, $index) / 1000.0,
            );
        }
        $ttl = $ffi->redlock_info_ttl_ms($info);
        $limit = $ffi->redlock_info_limit($info);
        return new self(
            Library::bytes('redlock_info_name', [$info]),
            match ($ffi->redlock_info_kind($info)) {
                $ffi->REDLOCK_KIND_FREE => Kind::Free,
                $ffi->REDLOCK_KIND_EXCLUSIVE => Kind::Exclusive,
                $ffi->REDLOCK_KIND_SHARED => Kind::Shared,
                default => Kind::Foreign,
            },
            $ttl < 0 ? null : $ttl / 1000.0,
            $limit === 0 ? null : $limit,
            $ffi->redlock_info_waiters($info),
            $holders,
        );
    }
}
