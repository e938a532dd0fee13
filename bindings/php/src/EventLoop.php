<?php

declare(strict_types=1);

namespace Redlock;

use Closure;

/**
 * How a coroutine lets others run while it waits for Redis. Swoole and Revolt
 * need none; for any other loop, give one to Client::useEventLoop().
 */
interface EventLoop
{
    /** Whether the caller is a coroutine that suspend() can stop. If it is not, its call blocks. */
    public function canSuspend(): bool;

    /**
     * Gives $prepare a function that resumes the caller, and then suspends the caller.
     * To cancel it instead, make this throw.
     *
     * @param Closure(Closure(): mixed): void $prepare
     */
    public function suspend(Closure $prepare): void;

    /**
     * Has the loop call $callback while the descriptor is readable; more often does no harm.
     * There is one watch at a time, however many coroutines wait. Do not read or close the descriptor.
     *
     * @param Closure(): void $callback
     * @return Closure(): mixed Ends the watch. It may be called within $callback.
     */
    public function watch(int $descriptor, Closure $callback): Closure;
}
