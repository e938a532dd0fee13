<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Closure;
use Redlock\CancelledException;
use Redlock\EventLoop;
use Redlock\InternalException;
use Swoole\Coroutine as Swoole;
use Swoole\Event;

/** @internal */
final class SwooleLoop implements EventLoop
{
    public function canSuspend(): bool
    {
        return Swoole::getCid() > 0 && !self::inDestructor();
    }

    public function suspend(Closure $prepare): void
    {
        $waiting = new \ArrayObject([Swoole::getCid()]);
        $prepare(static fn (): bool => isset($waiting[0]) && Swoole::resume($waiting[0]));
        if (!Swoole::yield()) {
            // The call may end while the exception's class loads, which is not a wait to resume.
            unset($waiting[0]);
            throw new CancelledException('the coroutine was cancelled while it waited for a lock or for Redis');
        }
    }

    public function watch(int $descriptor, Closure $callback): Closure
    {
        if (Event::add($descriptor, $callback) === false) {
            throw new InternalException("Swoole's event loop refused to watch descriptor $descriptor");
        }
        return static fn (): bool => Event::del($descriptor);
    }

    /** Swoole allows a switch there, but crashes after one in the destructors that a coroutine's end runs. */
    private static function inDestructor(): bool
    {
        /** @var list<array{function: string}> $frames */
        $frames = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
        foreach ($frames as $frame) {
            if ($frame['function'] === '__destruct') {
                return true;
            }
        }
        return false;
    }
}
