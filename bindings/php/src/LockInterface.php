<?php

declare(strict_types=1);

namespace Redlock;

/** What Lock does, for applications to type against and to double. */
interface LockInterface
{
    /** The name; of several, the first that was given. */
    public function name(): string;

    /** The secret that adopts this lock. */
    public function token(): string;

    /** A number that rises with each holder of the name; null unless the acquire asked for it. */
    public function fence(): ?int;

    /** For how many seconds the lock may still be relied on; 0.0 once it is lost or released. */
    public function remaining(): float;

    /** It sends nothing, and turns false before anyone else can acquire an expired lock. */
    public function isHeld(): bool;

    /**
     * isHeld(), with the reason.
     *
     * @throws LostException
     */
    public function assertHeld(): void;

    /**
     * assertHeld(), and Redis confirms that it has the token.
     *
     * @throws LostException|UnavailableException
     */
    public function check(): void;

    /**
     * Makes the lock last $ttl seconds from now, and renewals ask for the same.
     * It never revives a lost lock.
     *
     * @throws LostException|UnavailableException|InvalidException
     */
    public function extend(float $ttl): void;

    /**
     * Frees the lock and wakes the next waiter. After a success it does nothing.
     * With `release=background` in the URL, it returns once its request is sent.
     *
     * @throws LostException If the lock did not last until now.
     * @throws UnavailableException It may be called again, and is also retried in the background.
     */
    public function release(): void;

    /**
     * Makes a shared hold exclusive, with no gap. False if other shares remain after $wait, and
     * at once if one of them waits to upgrade too; it then keeps its share.
     *
     * @throws LostException|UnavailableException|InvalidException
     */
    public function upgrade(float $wait = 0.0): bool;

    /**
     * Makes an exclusive hold shared, with no gap.
     *
     * @throws LostException|UnavailableException|InvalidException
     */
    public function downgrade(): void;

    /** Stops renewal and lets the lock outlive synchronized() and the request. This object still works. */
    public function detach(): void;
}
