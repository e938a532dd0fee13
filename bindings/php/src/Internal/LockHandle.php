<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Redlock\Lock;
use WeakReference;

/**
 * Owns a redlock_lock. It outlives its Lock object for as long as the lock is held.
 *
 * @internal
 */
final class LockHandle extends Handle
{
    /** @var ?WeakReference<Lock> Null while the acquire is under way. */
    public ?WeakReference $lock = null;
    /** Released or detached: nothing is left to do but free it. */
    public bool $settled = false;
    public bool $detachAtEnd = false;

    public function __construct()
    {
        parent::__construct('redlock_lock_free');
    }

    public function isHeld(): bool
    {
        return Library::ffi()->redlock_lock_valid($this->cell[0], null) === Status::OK;
    }

    /** Nothing can reach it any more, and freeing it would release nothing. */
    public function isSpent(): bool
    {
        return $this->lock !== null && $this->lock->get() === null && ($this->settled || !$this->isHeld());
    }

    public function detach(): void
    {
        Library::ffi()->redlock_lock_detach($this->cell[0]);
        $this->settled = true;
    }

    /** Releases or detaches it without a word. The library retries a release that fails. */
    public function settle(): void
    {
        if ($this->detachAtEnd) {
            $this->detach();
        } elseif (!$this->settled) {
            Library::ffi()->lock_release($this->cell[0], null);
            $this->settled = true;
        }
    }
}
