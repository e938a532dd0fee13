<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Closure;
use Fiber;
use Redlock\EventLoop;
use Revolt\EventLoop as Revolt;

/** @internal */
final class RevoltLoop implements EventLoop
{
    private const POLL_SECONDS = 0.001;

    /** Once the loop has started, the main program is one of its coroutines too. */
    public function canSuspend(): bool
    {
        return Revolt::getDriver()->isRunning() && (Fiber::getCurrent() !== null || !self::scriptHasEnded());
    }

    public function suspend(Closure $prepare): void
    {
        $suspension = Revolt::getSuspension();
        $prepare(static fn () => $suspension->resume());
        $suspension->suspend();
    }

    public function watch(int $descriptor, Closure $callback): Closure
    {
        // Revolt watches only streams, and only the command line can make one of a descriptor.
        $stream = PHP_SAPI === 'cli' ? fopen("php://fd/$descriptor", 'r') : false;
        $id = $stream === false
            ? Revolt::repeat(self::POLL_SECONDS, $callback)
            : Revolt::onReadable($stream, $callback);
        return static fn () => Revolt::cancel($id);
    }

    /** To suspend a shutdown function would run the other coroutines after `exit` or a fatal error. */
    private static function scriptHasEnded(): bool
    {
        $frames = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
        $outermost = array_pop($frames);
        return !isset($outermost['file']);
    }
}
