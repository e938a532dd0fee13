<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Closure;
use FFI\CData;
use WeakReference;

/**
 * Owns one C object. It is registered before C writes into its cell, so the
 * object is freed even if a signal handler throws or the request dies. A handler
 * can cut a `finally` short, so what may hold a lock also has a user: a local
 * object, whose end lets Request free the handle.
 *
 * PHP runs signal handlers and time limits only at a call or a jump. Neither
 * may come between reading a pointer that a handler could free, and using it,
 * so this class makes its calls in place. PHP itself crashes if a handler throws
 * at one of three points, so the binding has none of them:
 *
 * - As a C function returns, from 8.4 on, unless call_user_func called it. To
 *   import that, or to put a backslash before it, would compile it away.
 * - As a call enters a `__call` method.
 * - Just before an argument is passed that is a built-in or C function's result,
 *   or a `??` or `?:`. An imported strlen is compiled in, and is no call.
 *
 * @internal
 */
class Handle
{
    /** The longest that a wait keeps PHP's signal handlers from running. */
    private const SLICE_MS = 25;
    /** Each starts a call, waits and frees it in one. Through FFI, three steps make a free lock cost half more CPU. */
    private const IN_ONE_STEP = ['redlock_acquire_start' => 'lock_acquire', 'redlock_release_start' => 'lock_release'];

    /** How many handles this request has made. */
    private static int $made = 0;
    /** @var array<string, ?self> An empty one for each destructor, since making a cell costs as much as a call. */
    private static array $spares = [];
    private static ?self $error = null;

    /** @var Cell */
    public CData $cell;
    public readonly int $serial;
    public ?WeakReference $user = null;

    /** @param string $destructor The C function that frees the object. */
    public function __construct(private readonly string $destructor)
    {
        $this->cell = Library::cell();
        $this->serial = self::$made++;
        Request::$handles[$this->serial] = $this;
    }

    /** A handle that is the caller's alone until giveBack(): a signal handler that locks gets another. */
    public static function borrow(string $destructor): self
    {
        $handle = self::$spares[$destructor] ?? new self($destructor);
        self::$spares[$destructor] = null;
        return $handle;
    }

    /** Frees the object. Nothing may use the handle after this. */
    public function giveBack(): void
    {
        if ($this->cell[0] !== null) {
            $this->clear();
        }
        $this->user = null;
        if (isset(self::$spares[$this->destructor])) {
            $this->free();
        } else {
            self::$spares[$this->destructor] = $this;
        }
    }

    /**
     * Calls a C function on this object, with an error as its last argument.
     *
     * @param list<mixed> $arguments Those between the two.
     * @param int $expected A failure to return instead of throwing.
     * @param bool $observed Whether the observer then hears what has happened. It may throw, or suspend the caller.
     * @param ?array{mixed} $first Holds a first argument other than this object.
     */
    public function call(
        string $function,
        #[\SensitiveParameter] array $arguments = [],
        int $expected = Status::OK,
        bool $observed = false,
        #[\SensitiveParameter] ?array $first = null,
    ): int {
        // This borrows in place, since every call comes here.
        $error = self::$error ?? new self('redlock_error_free');
        self::$error = null;
        try {
            $arguments[] = $error->cell;
            $cell = $first ?? $this->cell;
            /** @var int $status */
            $status = call_user_func([Library::$ffi, $function], $cell[0], ...$arguments);
            if ($observed) {
                Request::$observer?->deliver();
            }
            if ($status === Status::OK || $status === Status::PENDING) {
                $replaced = self::$error;
                self::$error = $error;
                $error = $replaced;
            } elseif ($status !== $expected) {
                throw Status::exception($status, (string) $error->ask('redlock_error_message'));
            }
            return $status;
        } finally {
            $error?->free();
        }
    }

    /**
     * Asks Redis: starts a redlock_call on this object, and gives its status. A coroutine
     * is suspended meanwhile. Any other caller drives the call itself.
     *
     * @param list<mixed> $arguments Those between the object and the call.
     * @param bool $queues Whether it may wait in a queue. It then keeps its place while signal handlers run.
     * @param ?Cell $lock Where an acquire or an adoption stores its lock.
     * @param ?Closure(self): mixed $collect Reads any other result from the finished call.
     */
    public function request(
        string $start,
        #[\SensitiveParameter] array $arguments = [],
        int $expected = Status::OK,
        bool $queues = false,
        ?CData $lock = null,
        ?Closure $collect = null,
    ): int {
        $dispatcher = Loops::current();
        if ($dispatcher === null && !$queues && isset(self::IN_ONE_STEP[$start])) {
            if ($lock !== null) {
                $arguments[] = $lock;
            }
            return $this->call(self::IN_ONE_STEP[$start], $arguments, $expected, true);
        }
        $call = self::borrow('redlock_call_free');
        $user = new \stdClass();
        $call->user = WeakReference::create($user);
        try {
            $arguments[] = $call->cell;
            $this->call($start, $arguments);
            $dispatcher?->await([$call], $start === 'redlock_release_start');
            $slice = [$queues ? self::SLICE_MS : Millis::NO_LIMIT, $lock];
            while (($status = $call->call('redlock_call_wait', $slice, $expected, true)) === Status::PENDING) {
                if (function_exists('pcntl_signal_dispatch')) {
                    pcntl_signal_dispatch();
                }
            }
            if ($collect !== null) {
                $collect($call);
            }
            return $status;
        } finally {
            $call->giveBack();
        }
    }

    /**
     * Calls a C function on this object, and gives its result as it is.
     *
     * @param list<mixed> $arguments Those after the first.
     */
    public function ask(string $function, #[\SensitiveParameter] array $arguments = []): mixed
    {
        return call_user_func([Library::$ffi, $function], $this->cell[0], ...$arguments);
    }

    /** Gives the object to a new handle, and keeps the cell. */
    public function move(): self
    {
        $next = new self($this->destructor);
        $next->cell[0] = $this->cell[0];
        $this->cell[0] = null;
        return $next;
    }

    /** Whether nothing needs it any more. */
    public function isSpent(): bool
    {
        return $this->user !== null && $this->user->get() === null;
    }

    public function free(): void
    {
        if ($this->cell[0] !== null) {
            $this->clear();
        }
        unset(Request::$handles[$this->serial]);
    }

    /** Frees the object, of which there must be one, and keeps the cell. */
    public function clear(): void
    {
        // Emptied first: a handler that throws after the call must not cause a second free.
        $pointer = $this->cell[0];
        $this->cell[0] = null;
        call_user_func([Library::$ffi, $this->destructor], $pointer);
    }
}
