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
    public readonly string $token;
    /** The ttl that it was just given, which Symfony is about to ask for again. */
    public ?float $justGiven = null;
    private readonly int|false $pid;

    public function __construct(public readonly Lock $lock)
    {
        $lock->detachAtEnd();
        $this->token = $lock->token();
        $this->pid = getmypid();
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
