<?php

declare(strict_types=1);

namespace Redlock\Internal;

/**
 * Owns a redlock_lock. It outlives its user, the Lock object, for as long as the lock is held.
 *
 * @internal
 */
final class LockHandle extends Handle
{
    private const AFTER_SILENCE_MS = 100;

    /** Whether the acquire has ended, and given the lock to its caller. */
    public bool $given = false;
    /** Released or detached: nothing is left to do but free it. */
    public bool $settled = false;
    public bool $detachAtEnd = false;

    /** Whether Redis left the last releases of settle() unanswered. */
    private static bool $silent = false;

    public function __construct()
    {
        parent::__construct('redlock_lock_free');
    }

    public function isHeld(): bool
    {
        return $this->ask('redlock_lock_valid', [null]) === Status::OK;
    }

    public function isSpent(): bool
    {
        return parent::isSpent() && (!$this->given || $this->settled || !$this->isHeld());
    }

    public function clear(): void
    {
        if ($this->detachAtEnd) {
            $this->detach();
        }
        parent::clear();
    }

    public function detach(): void
    {
        if (!$this->settled) {
            $this->ask('redlock_lock_detach');
            $this->settled = true;
        }
    }

    /**
     * Releases or detaches locks without a word, side by side. Since destructors come here one
     * by one, it waits only briefly after a silence. The library retries a release that fails.
     *
     * @param array<self> $locks
     * @param ?Dispatcher $dispatcher Suspends the caller meanwhile.
     */
    public static function settle(array $locks, ?Dispatcher $dispatcher): void
    {
        $held = [];
        foreach ($locks as $lock) {
            if ($lock->detachAtEnd) {
                $lock->detach();
            } elseif (!$lock->settled) {
                $held[] = $lock;
            }
        }
        if (count($held) === 1 && !self::$silent && $dispatcher === null) {
            // This needs no thread.
            self::$silent = $held[0]->ask('lock_release', [null]) === Status::UNAVAILABLE;
        } elseif ($held !== []) {
            self::releaseTogether($held, $dispatcher);
        }
        foreach ($held as $lock) {
            $lock->settled = true;
        }
    }

    /** @param list<self> $locks */
    private static function releaseTogether(array $locks, ?Dispatcher $dispatcher): void
    {
        $events = new Handle('redlock_events_free');
        $calls = [];
        try {
            foreach ($locks as $index => $lock) {
                $call = $calls[$index] = new Handle('redlock_call_free');
                // It fails for a lock that a forked child has inherited.
                if ($lock->ask('redlock_release_start', [$call->cell, null]) !== Status::OK) {
                    unset($calls[$index]);
                    $call->free();
                }
            }
            if ($dispatcher !== null) {
                $dispatcher->await($calls, true);
            } else {
                Library::call('redlock_events_new', [$events->cell, null]);
                foreach ($calls as $call) {
                    $call->ask('redlock_call_notify', [$events->cell[0], 0, null]);
                }
            }
            $wait = self::$silent ? self::AFTER_SILENCE_MS : Millis::NO_LIMIT;
            self::$silent = false;
            foreach ($calls as $call) {
                $status = $call->ask('redlock_call_wait', [$wait, null, null]);
                $wait = $status === Status::PENDING ? 0 : $wait;
                self::$silent = self::$silent || $status === Status::PENDING || $status === Status::UNAVAILABLE;
            }
        } finally {
            foreach ([...$calls, $events] as $handle) {
                $handle->free();
            }
        }
    }
}
