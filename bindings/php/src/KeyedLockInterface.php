<?php

declare(strict_types=1);

namespace Redlock;

/** A lock that tells what it holds in Redis. Neither method sends anything, or says that it is still held. */
interface KeyedLockInterface extends LockInterface
{
    /**
     * One for each name, sorted by key.
     *
     * @return list<Key>
     */
    public function keys(): array;

    /** Exclusive or Shared, as an upgrade or a downgrade has left it. */
    public function kind(): Kind;
}
