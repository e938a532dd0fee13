<?php

declare(strict_types=1);

namespace Redlock\Symfony;

use Redlock\Lock;

/**
 * A key's lock. Only Symfony knows whether it is to be released (`autoRelease`), so
 * the end of the key, or of the request, does no more than stop its renewal.
 *
 * @internal
 */
final class Holding
{
    /** The most by which a lock is shorter for not being extended at once. */
    private const MOMENT_NS = 20_000_000;

    public readonly string $token;
    private ?float $givenTtl = null;
    private int|float $givenAt = 0;
    private readonly int|false $pid;

    public function __construct(public readonly Lock $lock)
    {
        $lock->detachAtEnd();
        $this->token = $lock->token();
        $this->pid = getmypid();
    }

    /** @param ?float $ttl What an acquire has given it, if Symfony is about to ask for that again. */
    public function given(?float $ttl): void
    {
        $this->givenAt = hrtime(true);
        $this->givenTtl = $ttl;
    }

    /** True at most once for each acquire. */
    public function wasJustGiven(float $ttl): bool
    {
        $given = $this->givenTtl;
        $this->givenTtl = null;
        return $given === $ttl && hrtime(true) - $this->givenAt < self::MOMENT_NS;
    }

    /** A forked child has a copy of each key, and runs the destructor of each of Symfony's locks. */
    public function isInherited(): bool
    {
        return $this->pid !== getmypid();
    }

    public function __destruct()
    {
        $this->lock->detach();
    }
}
