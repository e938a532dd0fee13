<?php

declare(strict_types=1);

namespace Redlock\Internal;

use FFI\CData;

/**
 * Owns one C object. It is registered before C writes into its cell, so the
 * object is freed even if a signal handler throws or the request dies.
 *
 * PHP runs signal handlers and time limits only after a call or a jump. Neither
 * may come between reading a pointer that a handler could free, and using it.
 * Nor may a built-in or C function's result, or a `??`, be an argument: PHP 8.2
 * crashes if a handler throws just before it is passed. An imported strlen is
 * compiled in, and is no call.
 *
 * @internal
 */
class Handle
{
    /** @var Cell */
    public CData $cell;

    /** @param string $destructor The C function that frees the object. */
    public function __construct(private readonly string $destructor)
    {
        $this->cell = Library::cell();
        Request::$handles[spl_object_id($this)] = $this;
    }

    /**
     * Calls a C function on this object, with an error as its last argument.
     *
     * @param list<mixed> $arguments Those between the two.
     * @param int $expected A failure to return instead of throwing.
     */
    public function call(string $function, array $arguments = [], int $expected = Status::OK): int
    {
        return self::invoke($function, $this->cell, $arguments, $expected);
    }

    /**
     * @param Cell|array{mixed} $first Holds the first argument.
     * @param list<mixed> $arguments
     */
    public static function invoke(
        string $function,
        #[\SensitiveParameter] CData|array $first,
        #[\SensitiveParameter] array $arguments,
        int $expected = Status::OK,
    ): int {
        $ffi = Library::ffi();
        $error = new self('redlock_error_free');
        try {
            $arguments[] = $error->cell;
            /** @var int $status */
            $status = $ffi->$function($first[0], ...$arguments);
            if ($status === Status::OK || $status === $expected || $status === Status::PENDING) {
                return $status;
            }
            $message = $ffi->redlock_error_message($error->cell[0]);
            throw Status::exception($status, $message);
        } finally {
            $error->free();
        }
    }

    public function free(): void
    {
        if ($this->cell[0] !== null) {
            $ffi = Library::ffi();
            // Emptied first: a handler that throws after the call must not cause a second free.
            $pointer = $this->cell[0];
            $this->cell[0] = null;
            $ffi->{$this->destructor}($pointer);
        }
        unset(Request::$handles[spl_object_id($this)]);
    }
}
