<?php

declare(strict_types=1);

namespace Redlock;

use Redlock\Internal\Copy;
use Redlock\Internal\Library;
use Redlock\Internal\LockHandle;
use Redlock\Internal\Loops;
use Redlock\Internal\Millis;
use Redlock\Internal\Status;

/**
 * An acquired lock. It is held until release(), its ttl or the end of the
 * request, even if this object is dropped. In a forked child it counts as lost.
 */
final class Lock implements KeyedLockInterface
{
    private bool $detached = false;

    /** @internal */
    public function __construct(private readonly LockHandle $handle)
    {
        $handle->user = \WeakReference::create($this);
    }

    public function name(): string
    {
        return Library::bytes('redlock_lock_name', $this->handle->cell);
    }

    public function token(): string
    {
        return Library::bytes('redlock_lock_token', $this->handle->cell);
    }

    public function fence(): ?int
    {
        $fence = (int) $this->handle->ask('redlock_lock_fence');
        return $fence === 0 ? null : $fence;
    }

    public function keys(): array
    {
        return Copy::keys($this->handle);
    }

    public function kind(): Kind
    {
        return Copy::kind((int) $this->handle->ask('redlock_lock_kind'));
    }

    public function remaining(): float
    {
        return (int) $this->handle->ask('redlock_lock_remaining_ms') / 1000.0;
    }

    public function isHeld(): bool
    {
        return $this->handle->isHeld();
    }

    public function assertHeld(): void
    {
        $this->handle->call('redlock_lock_valid', observed: true);
    }

    public function check(): void
    {
        $this->handle->request('redlock_check_start');
    }

    public function extend(float $ttl): void
    {
        $this->handle->request('redlock_extend_start', [Millis::of('ttl', $ttl)]);
    }

    public function release(): void
    {
        $this->handle->request('redlock_release_start');
        $this->handle->settled = true;
    }

    public function upgrade(float $wait = 0.0): bool
    {
        $arguments = [Millis::ofWait($wait)];
        return $this->handle->request('redlock_upgrade_start', $arguments, Status::BUSY, true) === Status::OK;
    }

    public function downgrade(): void
    {
        $this->handle->request('redlock_downgrade_start');
    }

    public function detach(): void
    {
        $this->detached = true;
        $this->handle->detach();
    }

    /**
     * @internal For a release that the holder did not ask for.
     * @throws LostException|UnavailableException
     */
    public function releaseUnlessDetached(): void
    {
        if (!$this->detached) {
            $this->release();
        }
    }

    /** @internal For a destructor: does now what the end of the request would do. */
    public function settle(): void
    {
        LockHandle::settle([$this->handle], Loops::current());
    }

    /** @internal Whether the request's end detaches the lock, which renews until then. */
    public function detachAtEnd(bool $detach = true): void
    {
        $this->handle->detachAtEnd = $detach;
    }

    /** @return array<string, mixed> */
    public function __debugInfo(): array
    {
        return ['name' => $this->name(), 'fence' => $this->fence(), 'remaining' => $this->remaining()];
    }

    public function __serialize(): never
    {
        throw new InvalidException('a lock cannot be serialized; detach it, pass on its name and token, and adopt it');
    }

    /** A copy would not keep the handle alive. */
    private function __clone()
    {
    }
}
